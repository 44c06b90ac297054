"""A formula's two sides, and the list of terms that its sums and removals leave.

patsy has no `.`, passes over a removal of a misspelt name, and overflows the stack on a few
hundred terms. So the outermost sum is resolved here, as a list, and patsy gets a term at a time.
"""

import ast
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ..base.checks import brief
from .frames import Table
from .functions import FACTOR_MAKERS
from .rewriter import quoted_column, require_column
from .terms import Term
from .tokens import Token, column_name, refusal, tokenize

_INTERACTIONS = {"*", ":", "/", "^", "**"}

Source = str | Term
"""A column's name, or a term to compute."""


class Formula(NamedTuple):
    response: Source
    predictors: list[Source]
    offsets: list[Source]


def name_of(source: Source) -> str:
    return source if isinstance(source, str) else source.text


def bare_name_of(source: Source) -> str:
    """Its name, without a call that only makes a factor of a column."""
    if isinstance(source, Term) and source.function in FACTOR_MAKERS:
        match source.syntax:
            case ast.Call(args=[ast.Name(id=placeholder), *_]):
                return source.parts.columns.get(placeholder, source.text)
    return name_of(source)


def columns_of(source: Source) -> list[str]:
    return [source] if isinstance(source, str) else source.columns


def parse_formula(text: Any, table: Table, namespace: Mapping[str, Any]) -> Formula:
    if not isinstance(text, str):
        raise TypeError(f"formula must be text, such as 'y ~ x + z'; got {brief(text)}")
    tokens = tokenize(text)
    tildes = [at for at, token in enumerate(tokens) if token.text == "~" and not token.depth]
    if len(tildes) != 1 or tildes[0] in (0, len(tokens) - 1):
        raise ValueError(f"formula must read 'response ~ predictors'; got {brief(text)}")
    reader = _Reader(text, table, namespace)
    response = reader.source(tokens[: tildes[0]], is_response=True)
    terms = reader.sum(tokens[tildes[0] + 1 :], set(columns_of(response)))
    terms.pop(_key(response), None)
    predictors = [source for key, source in terms.items() if key[0] != "offset"]
    if not predictors:
        raise ValueError(f"formula must leave at least one predictor; got {brief(text)}")
    for source in predictors:
        if isinstance(source, Term) and ("column", source.text) in terms:
            raise ValueError(f"formula: {source.text} must not be both a column and a term")
    offsets = [source for key, source in terms.items() if key[0] == "offset"]
    return Formula(response, predictors, offsets)


def _key(source: Source) -> tuple[str, ...]:
    if isinstance(source, str):
        return ("column", source)
    return ("term", *map(column_name, tokenize(source.text)))


class _Reader(NamedTuple):
    text: str
    table: Table
    namespace: Mapping[str, Any]

    def sum(self, tokens: Sequence[Token], used: set[str]) -> dict[tuple[str, ...], Source]:
        terms: dict[tuple[str, ...], Source] = {}
        for is_added, part in self._parts(tokens):
            for key, source in self._expand(part, used).items():
                if is_added:
                    terms.setdefault(key, source)
                else:
                    terms.pop(key, None)
        return terms

    def _parts(self, tokens: Sequence[Token]) -> Iterator[tuple[bool, Sequence[Token]]]:
        depth, start, is_added = tokens[0].depth, 0, True
        for at, token in enumerate(tokens):
            if token.depth != depth or token.kind != "sign" or token.text in "()[]":
                continue
            if token.text in _INTERACTIONS:
                message = "trees cannot take interaction terms; for arithmetic, write I(...)"
                raise refusal(self.text, token, token, message)
            if token.text not in ("+", "-"):
                raise refusal(self.text, token, token, "to compute with this, put it inside I(...)")
            if at == len(tokens) - 1 or (at == start and not is_added):
                raise refusal(self.text, token, token, "a term must follow each sign")
            if at > start:
                yield is_added, tokens[start:at]
            start, is_added = at + 1, token.text == "+"
        yield is_added, tokens[start:]

    def _expand(self, part: Sequence[Token], used: set[str]) -> dict[tuple[str, ...], Source]:
        first, last = part[0], part[-1]
        if len(part) == 1 and first.text == ".":
            return {("column", name): name for name in self.table.names if name not in used}
        if len(part) == 1 and first.kind == "number":
            if first.text in ("0", "1") and first.text not in self.table.places:
                return {}  # A tree has no intercept to add or remove.
            message = f"a number is not a term; for a column so labelled, write `{first.text}`"
            raise refusal(self.text, first, last, message)
        outermost = [token.text for token in part if token.depth == first.depth]
        if outermost == ["(", ")"] and len(part) > 2:
            return self.sum(part[1:-1], used)
        if outermost == ["offset", "(", ")"] and len(part) > 3:
            source = self.source(part[2:-1])
            return {("offset", *_key(source)): source}
        source = self.source(part)
        return {_key(source): source}

    def source(self, tokens: Sequence[Token], is_response: bool = False) -> Source:
        first, name = tokens[0], quoted_column(tokens)
        if len(tokens) == 1 and (is_response or first.kind != "number"):
            name = column_name(first)
        if name is not None:
            require_column(self.text, first, name, self.table.places)
            return name
        term = Term.read(self.text, tokens, self.table.places, self.namespace)
        for name, found in term.borrowed_objects().items():
            shape = getattr(found, "shape", None)
            if isinstance(shape, tuple) and shape[:1] == (self.table.length,):
                # It could not follow the rows into a prediction.
                message = f"{name!r} has a value for each row, so it must be a column of data"
                raise refusal(self.text, first, tokens[-1], message)
        return term
