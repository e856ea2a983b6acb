"""The two ways in which a call can fail."""

from typing import Any


class InputError(ValueError):
    """Bad input. ``subject`` names the argument or parameter at fault, where there is one."""

    def __init__(self, message: str, subject: str | None = None) -> None:
        super().__init__(message)
        self.subject = subject


class ConvergenceError(RuntimeError):
    """The tolerance was missed. ``result`` holds the best answer found, with its true gap."""

    def __init__(self, message: str, result: Any = None) -> None:
        super().__init__(message)
        self.result = result
