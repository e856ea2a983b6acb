"""The ways in which a call can fail."""

from typing import Any


class _PicklableError(Exception):
    """Crosses to another process with all its fields, whatever arguments a subclass's constructor takes."""

    def __reduce__(self) -> tuple[Any, ...]:
        # Python's own way calls the constructor with the message alone, and a Pool hangs where that fails.
        return _without_constructor, (type(self), self.args), self.__dict__


def _without_constructor(kind: type[Exception], args: tuple[Any, ...]) -> Exception:
    return kind.__new__(kind, *args)


class InputError(_PicklableError, ValueError):
    """Bad input. ``subject`` names the argument or parameter at fault, where there is one."""

    def __init__(self, message: str, subject: str | None = None) -> None:
        super().__init__(message)
        self.subject = subject


class NotApplicableError(InputError):
    """The model is sound, but lacks what was asked for: finite information, say, or a Jeffreys prior."""


class ConvergenceError(_PicklableError, RuntimeError):
    """The tolerance was missed. ``result`` holds the best answer found, with its true gap."""

    def __init__(self, message: str, result: Any = None) -> None:
        super().__init__(message)
        self.result = result
