"""These errors are raised when files, a cluster, a policy or an argument cannot be used."""

UNRENDERED = "this is an unrendered Helm template; render it first: helm template CHART | schedaudit check -"


class SourceError(Exception):
    """The input is unreadable or not valid. The message names the cause, and can be shown to users as it is."""


class FileError(SourceError):
    """The problem is at a known line of a file."""

    def __init__(self, file: str, line: int, problem: str) -> None:
        super().__init__(file, line, problem)

    def __str__(self) -> str:
        return "{}:{}: {}".format(*self.args)


class ParseError(FileError):
    """The file is neither valid JSON nor valid YAML."""
