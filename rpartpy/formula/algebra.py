"""The algebra of terms: from a formula's text to its response, predictors and offsets.

The right side is cut at its top-level `+` and `-`. Each piece is a column, `.`, an offset, a sum
in brackets, or a term for `parser`. patsy then works out which of them the removals leave.

>>> import pandas as pd
>>> table = Table(pd.DataFrame(columns=["y", "a", "b", "c", "time"]), "data")
>>> formula, _ = parse_formula("y ~ . - (b + time) + log(a) + offset(log(time))", table, {})
>>> [name_of(source) for source in formula.predictors]
['a', 'c', 'log(a)']
>>> [name_of(source) for source in formula.offsets]
['log(time)']
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import Any, NamedTuple

from ..base.checks import brief
from ..columns.frames import Table
from .names import Names
from .parser import name_in_q, parse_expression
from .terms import Source, Term, columns_of, name_of
from .tokens import FormulaText, Token, tokenize, unquote

_INTERACTION_SIGNS = {"*", ":", "/", "^", "**", "%in%"}
# Brackets that hold only these signs group terms. Any other sign makes them one term, as in R.
_ALGEBRA_SIGNS = {"+", "-", "*", ":", "/", "^", "**"}
# These mean nothing to the algebra, and so may stand in a term without I().
_SIGNS_WITHIN_A_TERM = {"(", ")", "[", "]", "%%", "%/%"}
_MOST_RUNS_FOR_PATSY = 100

_Key = str | tuple[str, ...]
"""What makes two terms the same: a column's name, or "term" or "offset" and the term's tokens."""

_Run = tuple[str, Sequence[_Key]]
"""A sign, "+" or "-", and the consecutive terms that it adds or removes."""


class Formula(NamedTuple):
    """A parsed formula. Each member is a column's name or a `Term`."""

    response: Source
    predictors: list[Source]
    offsets: list[Source]


def formula_text(formula: Any) -> str:
    """Return a formula as text, whether it came as text or as a `patsy.ModelDesc`."""
    if isinstance(formula, str):
        return formula
    import patsy

    if not isinstance(formula, patsy.ModelDesc):
        rule = "text, such as 'y ~ x + z', or a patsy.ModelDesc"
        raise TypeError(f"formula must be {rule}; got {brief(formula)}")

    def spell_factor(factor: Any) -> str:
        if not isinstance(factor, patsy.EvalFactor):  # It looks a column up by name.
            escaped = factor.name().replace("\\", "\\\\").replace("`", "\\`")
            return f"`{escaped}`"
        signs = _signs_at(0, tokenize(FormulaText(factor.code)))
        return factor.code if signs <= _SIGNS_WITHIN_A_TERM else f"I({factor.code})"

    def spell_terms(terms: Sequence[Any]) -> list[str]:
        return [":".join(map(spell_factor, term.factors)) for term in terms if term.factors]

    left = spell_terms(formula.lhs_termlist)
    response = f"cbind({', '.join(left)})" if len(left) > 1 else "".join(left)
    return f"{response} ~ {' + '.join(spell_terms(formula.rhs_termlist))}"


def parse_formula(
    typed: str, table: Table, namespace: Mapping[str, Any], reserved: Collection[str] = ()
) -> tuple[Formula, set[str]]:
    """Parse a formula. Returns it, and the columns that its right side names rather than `.`.

    `.` stands for the table's columns, except those that the response uses and those `reserved`.
    """
    text = FormulaText(typed)
    left, right = _split_at_tilde(text)
    # A dict, for quick look-ups that keep the columns' order in messages.
    names = Names(dict.fromkeys(table.names), namespace)
    response = _parse_source(text, left, names, is_response=True)

    outside_dot = {*columns_of(response), *reserved}
    reader = _RightSideReader(text, names, [n for n in table.names if n not in outside_dot])
    response_key = _key_of(response, left)
    predictors: list[Source] = []
    offsets: list[Source] = []
    keys = reader.read_sum(right)
    for key in keys:
        if key in reader.offsets:
            offsets.append(reader.offsets[key])
        elif key != response_key:
            predictors.append(key if isinstance(key, str) else reader.terms[key])

    if not predictors:
        raise ValueError(f"formula must leave at least one predictor; got {brief(typed)}")
    term_names = {name_of(reader.terms[key]) for key in keys if key in reader.terms}
    if clashes := term_names.intersection(keys):
        raise ValueError(f"formula: {min(clashes)} must not be both a column and a term")
    return Formula(response, predictors, offsets), reader.named_columns


def _split_at_tilde(text: FormulaText) -> tuple[list[Token], list[Token]]:
    tokens = tokenize(text)
    tildes = [at for at, token in enumerate(tokens) if token.text == "~" and token.depth == 0]
    if len(tildes) != 1 or tildes[0] in (0, len(tokens) - 1):
        raise ValueError(f"formula must read 'response ~ predictors'; got {brief(text.typed)}")
    return tokens[: tildes[0]], tokens[tildes[0] + 1 :]


def _parse_source(
    text: FormulaText, tokens: Sequence[Token], names: Names, is_response: bool = False
) -> Source:
    """Return a column's name if the tokens only name one, and otherwise the term that they make."""
    first = tokens[0]
    name = name_in_q(tokens)
    if len(tokens) == 1 and (is_response or first.kind != "number"):
        name = unquote(first)
    if name is not None:
        if name in names.columns:
            return name
        has_attributes = first.kind == "name" and names.split_attributes(name)
        if not has_attributes:
            return names.column(text, first, name).name
    typed = text.typed[first.start : tokens[-1].end]
    return Term(typed, parse_expression(text, tokens, names))


def _key_of(source: Source, tokens: Sequence[Token]) -> _Key:
    if isinstance(source, str):
        return source
    return ("term", *map(unquote, tokens))


class _RightSideReader:
    """Reads a formula's right side as keys, and gathers the terms and offsets behind them."""

    def __init__(self, text: FormulaText, names: Names, dot_columns: list[str]) -> None:
        self.text = text
        self.names = names
        self.dot_columns = dot_columns
        self.terms: dict[_Key, Source] = {}
        self.offsets: dict[_Key, Source] = {}
        self.named_columns: set[str] = set()

    def read_sum(self, tokens: Sequence[Token], is_removed: bool = False) -> list[_Key]:
        """Return the keys that a sum leaves. It `is_removed` if it stands after a minus."""
        return _surviving_terms(
            (sign, self._read_operand(operand, is_removed or sign == "-"))
            for sign, operand in self._split_sum(tokens)
        )

    def _split_sum(self, tokens: Sequence[Token]) -> Iterator[tuple[str, Sequence[Token]]]:
        """Yield each operand of a sum, with the sign before it."""
        depth = tokens[0].depth
        start = 0
        sign = "+"
        for at, token in enumerate(tokens):
            if token.depth != depth or token.kind != "sign" or token.text in _SIGNS_WITHIN_A_TERM:
                continue
            if token.text in _INTERACTION_SIGNS:
                raise self.text.error_at(
                    "trees cannot take interaction terms, and find interactions themselves: join "
                    "the terms with +. For arithmetic or a test, write I(...)",
                    token,
                )
            if token.text not in ("+", "-"):
                raise self.text.error_at("to compute with this, put it inside I(...)", token)
            follows_minus = at == start and sign == "-"
            if at == len(tokens) - 1 or follows_minus:
                raise self.text.error_at("a term must follow each sign", token)
            if at > start:
                yield sign, tokens[start:at]
            start = at + 1
            sign = token.text
        yield sign, tokens[start:]

    def _read_operand(self, tokens: Sequence[Token], is_removed: bool) -> Sequence[_Key]:
        if _is_bracketed_sum(tokens):
            return self.read_sum(tokens[1:-1], is_removed)
        first = tokens[0]
        if len(tokens) == 1 and first.text == ".":
            return self.dot_columns
        if len(tokens) == 1 and first.kind == "number":
            if first.text in ("0", "1") and first.text not in self.names.columns:
                return []  # A tree has no intercept to add or remove.
            message = f"a number is not a term; for a column so labelled, write `{first.text}`"
            raise self.text.error_at(message, first)
        return [self._read_term(tokens, is_removed)]

    def _read_term(self, tokens: Sequence[Token], is_removed: bool) -> _Key:
        """Return the key of one column, term or offset, and record what it stands for."""
        is_offset = len(tokens) > 3 and _outermost(tokens) == ["offset", "(", ")"]
        inner = tokens[2:-1] if is_offset else tokens
        while _is_bracketed(inner):
            inner = inner[1:-1]
        source = _parse_source(self.text, inner, self.names)
        key = _key_of(source, inner)
        if is_offset:
            key = ("offset", key) if isinstance(key, str) else ("offset", *key)
        if isinstance(key, str):
            self.named_columns.add(key)
            return key

        known = self.offsets if is_offset else self.terms
        if is_removed and key not in known:
            message = "this removes nothing, since no term before it is written so."
            if columns := columns_of(source):
                message += f" To leave out the column, write - {columns[0]}"
            raise self.text.error_at(message, tokens[0], tokens[-1])
        known.setdefault(key, source)
        return key


def _outermost(tokens: Sequence[Token]) -> list[str]:
    """Return the text of the tokens that no bracket among them encloses."""
    return [token.text for token in tokens if token.depth == tokens[0].depth]


def _signs_at(depth: int, tokens: Sequence[Token]) -> set[str]:
    return {token.text for token in tokens if token.depth == depth and token.kind == "sign"}


def _is_bracketed(tokens: Sequence[Token]) -> bool:
    return len(tokens) > 2 and _outermost(tokens) == ["(", ")"]


def _is_bracketed_sum(tokens: Sequence[Token]) -> bool:
    """Whether the tokens are like `(a + b)`, which groups terms, and not like `(a > b)`."""
    if not _is_bracketed(tokens):
        return False
    return _signs_at(tokens[1].depth, tokens) <= _ALGEBRA_SIGNS | _SIGNS_WITHIN_A_TERM


# Asking patsy which terms are left.
#
# patsy takes quadratic time over a long formula, and overflows its stack at a few hundred terms. So
# it reads a limited number of runs at a time, with one name for each group of terms that are added
# and removed in the same places: `. - a - b` reaches it as `(g0 + g1) - (g1)`, however many columns
# there are.


def _surviving_terms(operands: Iterable[_Run]) -> list[_Key]:
    """Return the terms that these additions and removals leave, in the order of their addition.

    >>> _surviving_terms([("+", ["a", "b", "c"]), ("-", ["a"]), ("+", ["b", "a"])])
    ['b', 'c', 'a']
    """
    runs: list[tuple[str, list[_Key]]] = []
    for sign, keys in operands:
        if runs and runs[-1][0] == sign:
            runs[-1][1].extend(keys)
        else:
            runs.append((sign, list(keys)))
    if [sign for sign, _ in runs] == ["+"]:  # as in `y ~ .`, which may stand for many thousands
        return list(dict.fromkeys(runs[0][1]))

    terms: dict[_Key, None] = {}  # an ordered set
    for start in range(0, len(runs), _MOST_RUNS_FOR_PATSY):
        batch = runs[start : start + _MOST_RUNS_FOR_PATSY]
        # Of the terms so far, patsy need see only those that this batch names again.
        earlier = {key: None for _, keys in batch for key in keys if key in terms}
        staying, *added = _survivors_by_run([("+", list(earlier)), *batch])
        for key in earlier.keys() - staying:
            del terms[key]
        for keys in added:
            terms.update(dict.fromkeys(keys))
    return list(terms)


def _survivors_by_run(runs: Sequence[_Run]) -> list[list[_Key]]:
    """For each run, return the terms that it added and that no later run removed."""
    runs_of_key: dict[_Key, list[int]] = defaultdict(list)
    for run, (_, keys) in enumerate(runs):
        for key in keys:
            runs_of_key[key].append(run)
    group_names: dict[tuple[int, ...], str] = {}
    group_of_key = {
        key: group_names.setdefault(tuple(its_runs), f"g{len(group_names)}")
        for key, its_runs in runs_of_key.items()
    }

    run_texts = []
    for sign, keys in runs:
        groups = list(dict.fromkeys(group_of_key[key] for key in keys))
        run_texts.append(f" {sign} {_balanced_sum(groups)}")
    run_of_group = _ask_patsy(tuple(run_texts))
    return [
        [key for key in keys if run_of_group.get(group_of_key[key]) == run]
        for run, (_, keys) in enumerate(runs)
    ]


def _balanced_sum(names: Sequence[str]) -> str:
    """Spell a sum bracketed by halves, so that patsy's recursion stays shallow."""
    if not names:
        return "(1)"
    if len(names) == 1:
        return f"({names[0]})"
    half = len(names) // 2
    return f"({_balanced_sum(names[:half])} + {_balanced_sum(names[half:])})"


@lru_cache(maxsize=256)
def _ask_patsy(run_texts: tuple[str, ...]) -> dict[str, int]:
    """Return each group that patsy leaves, with the position of the run that added it."""
    import patsy

    pieces = [f"1{run_texts[0]}", *run_texts[1:]]  # patsy takes no sign before the first term.
    ends = list(accumulate(map(len, pieces)))
    terms = patsy.ModelDesc.from_formula("".join(pieces)).rhs_termlist
    factors = [factor for term in terms for factor in term.factors]
    return {factor.code: bisect_right(ends, factor.origin.start) for factor in factors}
