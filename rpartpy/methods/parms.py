"""Reading the arguments that a method's `init` gets."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from .._jit.tracing.function_copies import texts_in
from ..base.checks import brief


class ParmsError(ValueError):
    """A built-in `init` refused its `parms`, as opposed to the response."""


class UnknownParm(ParmsError):
    """An `init` was given a key that it would ignore."""

    def __init__(self, message: str, key: Any = None) -> None:
        super().__init__(message)
        self.key = key


def parm(parms: Any, key: str, default: Any) -> Any:
    """One of the `parms`, which a user's `init` need not have made a dict."""
    return parms.get(key, default) if isinstance(parms, (dict, Mapping)) else default


def read_parms(parms: Any, method: str, *keys: str) -> dict[str, Any]:
    """The `parms` that were given. A key other than these would be ignored, and so is refused."""
    if parms is None:
        return {}
    if not isinstance(parms, Mapping):
        raise TypeError(f"parms must be a dict; got {brief(parms)}")
    for key in parms:
        if key not in keys:
            allowed = f"only {', '.join(keys)}" if keys else "no parms"
            raise UnknownParm(f"parms: method {method!r} takes {allowed}; got {key!r}", key)
    return {key: value for key, value in parms.items() if value is not None}


@dataclass(frozen=True)
class SharedInit:
    """An `init` that passes on the keys of `parms` that the method's other functions mention.

    A built-in `init` refuses any key that it does not know. It still refuses one that nothing
    mentions, such as a misspelling.
    """

    __wrapped__: Callable[..., Any]
    readers: tuple[Callable[..., Any] | None, ...]

    @property
    def thread_safe(self) -> bool:
        return getattr(self.__wrapped__, "thread_safe", False)

    def __call__(self, y: Any, offset: Any, parms: Any, *others: Any, **options: Any) -> Any:
        try:
            return self.__wrapped__(y, offset, parms, *others, **options)
        except UnknownParm as error:
            key = error.key
            if key not in (parms or ()) or not any(key in texts_in(each) for each in self.readers):
                raise
        rest = {name: value for name, value in parms.items() if name != key}
        result = self(y, offset, rest, *others, **options)
        return {**result, "parms": {key: parms[key], **(result.get("parms", rest) or {})}}


def refuse_offset(offset: Any, method: str) -> None:
    """For the `init` of a method that has no use for an offset."""
    if offset is not None:
        raise ValueError(f"formula: method {method!r} takes no offset; got one")
