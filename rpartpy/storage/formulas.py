"""An encoder as JSON. A computed term is stored as text, and read again under stricter rules."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..formula.design import Encoder
from ..formula.functions import FUNCTIONS
from ..formula.syntax import Formula, Source
from ..formula.terms import Term
from .values import decode, encode, expect, read_numbers, require
from .variables import read_variable, write_variable


class MissingFunction(ValueError):
    """The file is sound, but the caller has not handed over a function that it names."""


def require_inert(term: Term) -> None:
    if not term.is_inert:
        raise ValueError(
            "a model file's terms may hold only columns, literals, operators and functions called "
            f"by name; got {term.text}. Move that code into a function of your own."
        )


def functions_of(encoder: Encoder) -> dict[str, Any]:
    """The caller's functions that its terms use, by name."""
    borrowed = (term.borrowed_objects().items() for term in encoder.terms)
    return {name: found for items in borrowed for name, found in items if callable(found)}


def _write_source(source: Source) -> Any:
    if isinstance(source, str):
        return source
    borrowed = source.borrowed_objects()
    return {
        "text": source.text,
        "columns": source.columns,
        "functions": [name for name, found in borrowed.items() if callable(found)],
        "constants": {
            name: encode(found) for name, found in borrowed.items() if not callable(found)
        },
        "aliases": source.parts.aliases,
        "learnt": {at: list(numbers) for at, numbers in source.learnt.items()},
    }


def write_encoder(encoder: Encoder) -> dict[str, Any]:
    return {
        "text": encoder.text,
        "response": _write_source(encoder.formula.response),
        "predictors": list(map(_write_source, encoder.formula.predictors)),
        "offsets": list(map(_write_source, encoder.formula.offsets)),
        "variables": list(map(write_variable, encoder.variables)),
    }


def _handed(name: str, functions: Mapping[str, Any]) -> Any:
    """Of a module that is handed over, a file may pick only a ufunc, which can only compute."""
    module, _, attribute = expect(name, str).partition(".")
    ufunc = getattr(functions.get(module), "__dict__", {}).get(attribute)
    found = functions.get(name, ufunc if isinstance(ufunc, np.ufunc) else None)
    if not callable(found):
        raise MissingFunction(f"the model's formula calls {name}: pass functions={{{name!r}: ...}}")
    return found


def _read_source(state: Any, functions: Mapping[str, Any], is_trusted: bool) -> Source:
    if isinstance(state, str):
        return state
    objects = {name: decode(value) for name, value in expect(state["constants"], dict).items()}
    for name, ours in expect(state["aliases"], dict).items():
        require(
            ours in FUNCTIONS and isinstance(getattr(np, ours), np.ufunc), "an alias is unknown"
        )
        objects[name] = getattr(np, ours)
    objects |= {name: _handed(name, functions) for name in expect(state["functions"], list)}
    learnt = {
        at: tuple(read_numbers(numbers, 2).tolist())
        for at, numbers in expect(state["learnt"], dict).items()
    }
    columns = {expect(name, str) for name in expect(state["columns"], list)}
    term = Term.restore(expect(state["text"], str), columns, objects, learnt)
    if not is_trusted:
        require_inert(term)
        # A function passed as a value could be called by pandas, in ways that we cannot see.
        require(term.only_calls(state["functions"]), "a function is used as a value")
    return term


def read_encoder(state: Any, functions: Mapping[str, Any], is_trusted: bool) -> Encoder:
    (response,), predictors, offsets = (
        [_read_source(source, functions, is_trusted) for source in expect(sources, list)]
        for sources in ([state["response"]], state["predictors"], state["offsets"])
    )
    variables = list(map(read_variable, expect(state["variables"], list)))
    encoder = Encoder(expect(state["text"], str), Formula(response, predictors, offsets), variables)
    require(
        0 < len(variables) == len(predictors) == len(set(encoder.names)),
        "the predictors do not match",
    )
    return encoder
