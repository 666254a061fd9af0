"""The two errors of the package. Each message gives the cause and the fix."""

from numbers import Real


class InputError(ValueError):
    """An image, file, array or setting cannot be used as given."""


class RegistrationError(RuntimeError):
    """The inputs were valid, but the registration cannot be carried out."""


def require_count(name: str, value: object, least: int = 1) -> int:
    """`value` as an int, if it is a whole number of at least `least`."""
    if isinstance(value, bool) or not hasattr(value, "__index__") or value.__index__() < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return value.__index__()


def require_positive(name: str, value: object) -> float:
    """`value` as a float, if it is a finite number above zero."""
    if not isinstance(value, Real) or not 0 < float(value) < float("inf"):
        raise InputError(f"{name} must be a positive number, not {value!r}.")
    return float(value)
