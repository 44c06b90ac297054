"""A formula's two sides, and the terms on the right, with R's names, `.` and `offset`."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import zip_longest
from typing import Any, NamedTuple

from ..base.checks import brief
from ..columns.frames import Table
from .algebra import surviving_terms
from .names import Names
from .nodes import Call, Column
from .parser import parse_expression, quoted_column
from .terms import Term
from .tokens import Text, Token, column_name, tokenize

_INTERACTIONS = {"*", ":", "/", "^", "**", "%in%"}
_ALGEBRA = {"+", "-", *_INTERACTIONS} - {"%in%"}
_WITHIN_A_TERM = {"(", ")", "[", "]", "%%", "%/%"}
_FACTOR_MAKERS = ("factor", "as.factor", "relevel")
_FORMULAS_CACHED = 32

Source = str | Term
"""A column's name, or a term to compute."""

_Key = str | tuple[str, ...]  # What makes two terms the same: a column's name, or a term's words.


class Formula(NamedTuple):
    response: Source
    predictors: list[Source]
    offsets: list[Source]


def name_of(source: Source) -> str:
    return source if isinstance(source, str) else source.text


def bare_name_of(source: Source) -> str:
    """Its name, without a call that only makes a factor of a column."""
    if isinstance(source, Term) and source.function in _FACTOR_MAKERS:
        node = source.tree
        while isinstance(node, Call) and node.function in (*_FACTOR_MAKERS, "level_code"):
            node = node.operands[0]
        if isinstance(node, Column):
            return node.name
    return name_of(source)


def columns_of(source: Source) -> list[str]:
    return [source] if isinstance(source, str) else source.columns


def formula_text(formula: Any) -> str:
    """The formula as text, if it came as a `patsy.ModelDesc`."""
    if isinstance(formula, str):
        return formula
    import patsy

    if not isinstance(formula, patsy.ModelDesc):
        rule = "text, such as 'y ~ x + z', or a patsy.ModelDesc"
        raise TypeError(f"formula must be {rule}; got {brief(formula)}")

    def write(factor: Any) -> str:
        if not isinstance(factor, patsy.EvalFactor):  # It looks a column up by name.
            return "`{}`".format(factor.name().replace("\\", "\\\\").replace("`", "\\`"))
        signs = [each for each in tokenize(Text(factor.code)) if each.kind == "sign"]
        is_bare = all(each.depth or each.text in _WITHIN_A_TERM for each in signs)
        return factor.code if is_bare else f"I({factor.code})"

    left, right = (
        [":".join(map(write, term.factors)) for term in terms if term.factors]
        for terms in (formula.lhs_termlist, formula.rhs_termlist)
    )
    response = f"cbind({', '.join(left)})" if len(left) > 1 else "".join(left)
    return f"{response} ~ {' + '.join(right)}"


def parse_formula(
    typed: str, table: Table, namespace: Mapping[str, Any], reserved: Collection[str] = ()
) -> tuple[Formula, set[str]]:
    """The formula, and those columns that it names outright, rather than by `.`."""
    columns = tuple(table.names)
    if any(namespace.get(name) is not None for name in _names_to_look_up(typed, columns)):
        return _parse(typed, columns, reserved, namespace)
    return _parse_alone(typed, columns, tuple(reserved))


@lru_cache(maxsize=_FORMULAS_CACHED)
def _names_to_look_up(typed: str, columns: tuple[str, ...]) -> set[str]:
    known, tokens = {*columns, "."}, tokenize(Text(typed))
    return {
        token.text.removeprefix("@")
        for token, after in zip_longest(tokens, tokens[1:])
        if token.kind == "name" and (token.text not in known or (after and after.text == "("))
    }


@lru_cache(maxsize=_FORMULAS_CACHED)
def _parse_alone(
    typed: str, columns: tuple[str, ...], reserved: tuple[str, ...]
) -> tuple[Formula, set[str]]:
    """A formula that names nothing of the caller's always reads the same."""
    return _parse(typed, columns, reserved, {})


def _parse(
    typed: str, columns: Sequence[str], reserved: Collection[str], namespace: Mapping[str, Any]
) -> tuple[Formula, set[str]]:
    text, known = Text(typed), dict.fromkeys(columns)
    tokens = tokenize(text)
    tildes = [at for at, token in enumerate(tokens) if token.text == "~" and not token.depth]
    if len(tildes) != 1 or tildes[0] in (0, len(tokens) - 1):
        raise ValueError(f"formula must read 'response ~ predictors'; got {brief(typed)}")
    reader = _Reader(text, Names(known, namespace))
    left = tokens[: tildes[0]]
    response = reader.source(left, is_response=True)
    used = {*columns_of(response), *reserved}
    reader.dot = [name for name in columns if name not in used]
    keys = reader.sum(tokens[tildes[0] + 1 :])
    left_key, terms = _key(response, left), reader.terms
    offsets = [reader.offsets[key] for key in keys if key in reader.offsets]
    predictors = [
        key if isinstance(key, str) else terms[key]
        for key in keys
        if key != left_key and key not in reader.offsets
    ]
    if not predictors:
        raise ValueError(f"formula must leave at least one predictor; got {brief(typed)}")
    for name in {terms[key].text for key in keys if key in terms}.intersection(keys):
        raise ValueError(f"formula: {name} must not be both a column and a term")
    return Formula(response, predictors, offsets), reader.named


def _key(source: Source, tokens: Sequence[Token]) -> _Key:
    return source if isinstance(source, str) else ("term", *map(column_name, tokens))


class _Reader:
    """Reads the right side into keys, and keeps the terms and offsets that they stand for."""

    def __init__(self, text: Text, names: Names) -> None:
        self.text, self.names = text, names
        self.dot: list[str] = []
        self.terms: dict[_Key, Term] = {}
        self.offsets: dict[_Key, Source] = {}
        self.named: set[str] = set()

    def sum(self, tokens: Sequence[Token], is_removed: bool = False) -> list[_Key]:
        """The keys that these sums and removals leave."""
        return surviving_terms(
            (sign, self._keys(part, is_removed or sign == "-"))
            for sign, part in self._operands(tokens)
        )

    def _operands(self, tokens: Sequence[Token]) -> Iterator[tuple[str, Sequence[Token]]]:
        depth, start, sign = tokens[0].depth, 0, "+"
        for at, token in enumerate(tokens):
            if token.depth != depth or token.kind != "sign" or token.text in _WITHIN_A_TERM:
                continue
            if token.text in _INTERACTIONS:
                raise self.text.refusal(
                    "trees cannot take interaction terms, and find interactions themselves: join "
                    "the terms with +. For arithmetic or a test, write I(...)",
                    token,
                )
            if token.text not in ("+", "-"):
                raise self.text.refusal("to compute with this, put it inside I(...)", token)
            if at == len(tokens) - 1 or (at == start and sign == "-"):
                raise self.text.refusal("a term must follow each sign", token)
            if at > start:
                yield sign, tokens[start:at]
            start, sign = at + 1, token.text
        yield sign, tokens[start:]

    def _keys(self, part: Sequence[Token], is_removed: bool) -> Sequence[_Key]:
        if _is_sum(part):
            return self.sum(part[1:-1], is_removed)
        first = part[0]
        if len(part) == 1 and first.text == ".":
            return self.dot
        if len(part) == 1 and first.kind == "number":
            if first.text in ("0", "1") and first.text not in self.names.columns:
                return []  # A tree has no intercept to add or remove.
            message = f"a number is not a term; for a column so labelled, write `{first.text}`"
            raise self.text.refusal(message, first)
        is_offset = len(part) > 3 and _outermost(part) == ["offset", "(", ")"]
        inner = part[2:-1] if is_offset else part
        while len(inner) > 2 and _outermost(inner) == ["(", ")"]:
            inner = inner[1:-1]
        source = self.source(inner)
        key = _key(source, inner)
        if is_offset:
            key = ("offset", *([key] if isinstance(key, str) else key))
        if isinstance(key, str):
            self.named.add(key)
        elif is_removed and key not in self.terms and key not in self.offsets:
            hint = "".join(f" To leave out the column, write - {n}" for n in columns_of(source)[:1])
            message = f"this removes nothing, since no term before it is written so.{hint}"
            raise self.text.refusal(message, first, part[-1])
        elif is_offset:
            self.offsets.setdefault(key, source)
        elif isinstance(source, Term):
            self.terms.setdefault(key, source)
        return [key]

    def source(self, tokens: Sequence[Token], is_response: bool = False) -> Source:
        first, name = tokens[0], quoted_column(tokens)
        if len(tokens) == 1 and (is_response or first.kind != "number"):
            name = column_name(first)
        if name in self.names.columns:
            return name  # type: ignore[return-value]
        if name is not None and not (
            first.kind == "name" and self.names.column_with_attributes(name)
        ):
            self.names.column(self.text, first, name)
        typed = self.text.typed[first.start : tokens[-1].end]
        return Term(typed, parse_expression(self.text, tokens, self.names))


def _outermost(tokens: Sequence[Token]) -> list[str]:
    return [token.text for token in tokens if token.depth == tokens[0].depth]


def _is_sum(part: Sequence[Token]) -> bool:
    """Whether these are brackets around terms. As in R, those around a test make one term."""
    if len(part) < 3 or part[0].text != "(" or _outermost(part) != ["(", ")"]:
        return False
    inner = (each for each in part[1:-1] if each.depth == part[1].depth and each.kind == "sign")
    return all(each.text in _ALGEBRA or each.text in _WITHIN_A_TERM for each in inner)
