"""The exception for invalid input, and the checks that raise it."""

import math
from collections.abc import Collection
from numbers import Integral, Real


class MeterwatchError(Exception):
    """Invalid input. The message gives the cause, then the remedy.

    `parameter` names the argument to correct, so that a command can add its flag and a page its field.
    """

    def __init__(self, message: str, parameter: str | None = None) -> None:
        super().__init__(message)
        self.parameter = parameter

    def __reduce__(self) -> tuple[object, ...]:
        """Pickle without calling `__init__`, whose signature a subclass may change."""
        return Exception.__new__, (type(self), *self.args), self.__dict__


class NoReadingsError(MeterwatchError):
    """The operation needs interval readings, and the site has none or has only bills."""


def require(condition: object, parameter: str, rule: str, value: object) -> None:
    """Raise "`parameter` must be `rule`, not `value`." unless `condition` is true."""
    if not condition:
        shown = repr(value) if isinstance(value, str) else str(value)
        raise MeterwatchError(f"{parameter} must be {rule}, not {shown[:80]}.", parameter)


def require_choice(parameter: str, value: object, choices: Collection[object]) -> None:
    require(value in tuple(choices), parameter, f"one of {', '.join(map(str, choices))}", value)


def require_type(parameter: str, value: object, expected_type: type) -> None:
    require(isinstance(value, expected_type), parameter, f"of type {expected_type.__name__}", value)


def require_number(
    parameter: str, value: object, minimum: float = -math.inf, maximum: float = math.inf, *, integer: bool = False
) -> None:
    """Require a finite number from `minimum` to `maximum`, inclusive."""
    is_number = isinstance(value, Integral if integer else Real) and math.isfinite(value)
    if not (is_number and minimum <= value <= maximum):  # type: ignore[operator]
        bounds = f" from {minimum} to {maximum}" if maximum < math.inf else f" of at least {minimum}"
        require(False, parameter, ("an integer" if integer else "a number") + bounds * (minimum > -math.inf), value)
