"""The testbed raises these errors."""


class ControlPlaneError(RuntimeError):
    """The control plane could not be started, or a command against it failed."""


class ProgramUnavailable(ControlPlaneError):
    """A program is not installed, and conda-forge cannot provide it on this machine."""


class ApiError(ControlPlaneError):
    """The API server refused a request."""

    def __init__(self, request: str, status: int, message: str) -> None:
        super().__init__(f"{request}: {status} {message}")
        self.status = status
        self.message = message
