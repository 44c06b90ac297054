"""The checks that readers make of a state. `fitted.restore` reports a failure as damage."""

from typing import Any


def expect(value: Any, kind: Any) -> Any:
    """Return `value` if it is an instance of `kind`, a type or a union of types. Else raise."""
    require(isinstance(value, kind), f"a {type(value).__name__} stands where it should not")
    return value


def require(condition: Any, fault: str) -> None:
    """Raise a ValueError with the message `fault` unless `condition` is true."""
    if not condition:
        raise ValueError(fault)
