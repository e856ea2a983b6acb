"""The ways in which a call can fail."""

from typing import Any


class InputError(ValueError):
    """Bad input. ``subject`` names the argument or parameter at fault, where there is one."""

    def __init__(self, message: str, subject: str | None = None) -> None:
        super().__init__(message)
        self.subject = subject


class NotApplicableError(InputError):
    """The model is sound, but lacks what was asked for: finite information, say, or a Jeffreys prior."""


class ConvergenceError(RuntimeError):
    """The tolerance was missed. ``result`` holds the best answer found, with its true gap."""

    def __init__(self, message: str, result: Any = None) -> None:
        super().__init__(message)
        self.result = result
