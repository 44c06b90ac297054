"""An encoder as JSON."""

from collections.abc import Callable, Mapping
from typing import Any

from ..formula.design import Encoder
from ..formula.syntax import Formula
from .checks import expect, require
from .term_migration import migrate_term
from .terms import MissingFunction, borrowed_by, read_term, require_inert, write_term
from .variables import read_variable, write_variable

__all__ = ["MissingFunction", "require_inert"]


def functions_of(encoder: Encoder) -> dict[str, Any]:
    """The caller's functions that its terms use, by name."""
    return {each.name: each.picklable for term in encoder.terms for each in borrowed_by(term)}


def _convert_terms(sides: Mapping[str, Any], convert: Callable[[Any], Any]) -> dict[str, Any]:
    """A formula's three parts, with each term converted. A column's name stays as it is."""

    def each(sources: Any) -> list[Any]:
        return [it if isinstance(it, str) else convert(it) for it in expect(sources, list)]

    return {
        "response": each([sides["response"]])[0],
        "predictors": each(sides["predictors"]),
        "offsets": each(sides["offsets"]),
    }


def write_encoder(encoder: Encoder) -> dict[str, Any]:
    return {
        "text": encoder.text,
        **_convert_terms(encoder.formula._asdict(), write_term),
        "variables": list(map(write_variable, encoder.variables)),
    }


def read_encoder(state: Any, functions: Mapping[str, Any], is_trusted: bool) -> Encoder:
    formula = Formula(**_convert_terms(state, lambda term: read_term(term, functions, is_trusted)))
    variables = list(map(read_variable, expect(state["variables"], list)))
    encoder = Encoder(expect(state["text"], str), formula, variables)
    require(
        0 < len(variables) == len(formula.predictors) == len(set(encoder.names)),
        "the predictors do not match",
    )
    return encoder


def migrate_formula(state: Any) -> dict[str, Any]:
    """The "formula" part of a format-1 state, in format 2. It runs none of the caller's code."""
    return expect(state, dict) | _convert_terms(state, migrate_term)
