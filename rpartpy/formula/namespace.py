"""The caller's variables, which a formula may name."""

import sys
from collections import ChainMap
from collections.abc import Mapping
from functools import reduce
from typing import Any


class _Namespace(ChainMap[str, Any]):
    """Variables, and by a dotted name their attributes. A saved model's terms get no such reach."""

    def get(self, name: str, default: Any = None) -> Any:
        first, *attributes = name.split(".")
        return reduce(
            lambda found, each: getattr(found, each, None), attributes, super().get(first)
        )


def callers_namespace() -> Mapping[str, Any]:
    """The variables of whoever called the function that calls this."""
    frame = sys._getframe(2)
    return _Namespace(frame.f_locals, frame.f_globals)
