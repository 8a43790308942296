"""These errors are raised when files, a cluster, a policy or an argument cannot be used."""

_UNRENDERED = "this is an unrendered Helm template; render it first: helm template CHART | schedaudit check -"


class SourceError(Exception):
    """The input is unreadable or not valid. The message names the cause, and can be shown to users as it is."""


class FileError(SourceError):
    """The problem is at a known line of a file."""

    def __init__(self, file: str, line: int, problem: str) -> None:
        super().__init__(file, line, problem)
        self.line = line

    def __str__(self) -> str:
        return "{}:{}: {}".format(*self.args)


class TemplateError(FileError):
    """The file has `{{ }}` expressions, which another tool must fill in."""

    def __init__(self, file: str, line: int) -> None:
        super().__init__(file, line, _UNRENDERED)


class VariableError(FileError):
    """The file has a `${VARIABLE}` where no text is allowed."""

    def __init__(self, file: str, line: int, variable: str) -> None:
        problem = f"{variable} is a variable; fill it in first: envsubst < FILE | schedaudit check -"
        super().__init__(file, line, problem)


class UnreadableError(SourceError):
    """The file cannot be opened or decompressed."""


class ParseError(FileError):
    """The file is neither valid JSON nor valid YAML."""
