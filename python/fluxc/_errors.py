"""Errors and warnings."""

import inspect
import warnings
from collections.abc import Iterable


class Error(Exception):
    """A program was rejected, or a run failed. `str` gives every diagnostic, with its source."""

    __module__ = "fluxc"

    code: str
    """That of the first diagnostic, such as `"ErrDim"`."""
    message: str
    """What is wrong."""
    help: str | None
    """The likely fix."""

    def __init__(self, rendered: str, code: str, message: str, help: str | None) -> None:
        # Pickling, which carries it back from a worker, rebuilds it from these.
        super().__init__(rendered, code, message, help)
        self.code, self.message, self.help = code, message, help

    def __str__(self) -> str:
        return str(self.args[0])


class FluxWarning(UserWarning):
    """A diagnostic that did not stop the program."""

    __module__ = "fluxc"


def fault(code: str, message: str, help: str) -> Error:
    return Error(f"[{code}] Error: {message}\n  Help: {help}", code, message, help)


def warn(diagnostics: Iterable[str]) -> None:
    """Points each at the first caller outside this package."""
    for diagnostic in diagnostics:
        frame, level = inspect.currentframe(), 1
        while frame and frame.f_globals.get("__package__") == __package__:
            frame, level = frame.f_back, level + 1
        warnings.warn(diagnostic, FluxWarning, stacklevel=level)
