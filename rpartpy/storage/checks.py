"""The checks that readers make of a state, and how a failure is reported as damage."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

# What a file with parts missing, or of the wrong type or size, makes Python raise.
_SIGNS_OF_DAMAGE = (
    ValueError,
    TypeError,
    LookupError,
    AttributeError,
    ArithmeticError,
    RecursionError,
    OSError,
)


class Refusal(ValueError):
    """The file is sound, but what it holds cannot be opened."""


@contextmanager
def reporting_damage(source: Any) -> Iterator[None]:
    """Raise any sign of damage again, as a ValueError that names the file `source`."""
    try:
        yield
    except Refusal:
        raise
    except _SIGNS_OF_DAMAGE as error:
        fault = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise ValueError(f"{source} is damaged: {fault[:400]}") from error


def expect(value: Any, kind: Any) -> Any:
    """Return `value` if it is an instance of `kind`, a type or a union of types. Else raise."""
    require(isinstance(value, kind), f"a {type(value).__name__} stands where it should not")
    return value


def require(condition: Any, fault: str) -> None:
    """Raise a ValueError with the message `fault` unless `condition` is true."""
    if not condition:
        raise ValueError(fault)
