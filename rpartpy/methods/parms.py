"""Reading the `parms` and the offset that a built-in `init` gets."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from ..base.checks import brief


class ParmsError(ValueError):
    """A built-in `init` refused its `parms`, as opposed to the response."""


class UnknownParm(ParmsError):
    """A built-in `init` was given a key that it would ignore."""

    def __init__(self, message: str, key: Any = None) -> None:
        super().__init__(message)
        self.key = key


@contextmanager
def checking_parms() -> Iterator[None]:
    """Make a `ParmsError` of any `ValueError` from the checks inside the block."""
    try:
        yield
    except ValueError as error:
        raise ParmsError(str(error)) from None


def parm(parms: Any, key: str, default: Any) -> Any:
    """Return one of the `parms`, which a user's `init` need not have made a dict."""
    return parms.get(key, default) if isinstance(parms, Mapping) else default


def read_parms(parms: Any, method: str, *keys: str) -> dict[str, Any]:
    """Return the `parms` that were given and are not None. Refuse any key but these."""
    if parms is None:
        return {}
    if not isinstance(parms, Mapping):
        raise TypeError(f"parms must be a dict; got {brief(parms)}")
    for key in parms:
        if key not in keys:
            allowed = f"only {', '.join(keys)}" if keys else "no parms"
            message = f"parms: method {method!r} takes {allowed}; got {key!r}"
            if key == "loss":
                message += ". For that, use method 'class' or, if ordered, 'generalized_gini'."
            raise UnknownParm(message, key)
    return {key: value for key, value in parms.items() if value is not None}


def refuse_offset(offset: Any, method: str) -> None:
    """Raise if a method that has no use for an offset was given one."""
    if offset is not None:
        raise ValueError(f"formula: method {method!r} takes no offset; got one")
