"""The errors that a source raises."""

UNRENDERED = "this is an unrendered Helm template; render it first: helm template CHART | schedaudit check -"


class SourceError(Exception):
    """Input could not be read. The message names the cause, and is fit to show as it is."""


class FileError(SourceError):
    """Something is wrong at one place in a file."""

    def __init__(self, file: str, line: int, problem: str) -> None:
        super().__init__(file, line, problem)

    def __str__(self) -> str:
        return "{}:{}: {}".format(*self.args)


class Malformed(FileError):
    """A file is neither JSON nor YAML."""
