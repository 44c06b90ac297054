"""Conditions under which the SQL gives NULL, since the database could score a row wrongly.

They are the first WHENs of the CASE. DuckDB, PostgreSQL and MySQL need none in their own dialects.
"""

import string

from ...columns.levels import parse_cell
from ...formula.nodes import Constant, walk
from ...formula.terms import columns_of
from ...model.single_tree import Fit
from .scopes import Scope
from .texts import ExactText

_ASCII_CASE_SWAP = str.maketrans(string.ascii_letters, string.ascii_letters.swapcase())


def null_guards(fit: Fit, scope: Scope, plain: bool) -> list[str]:
    """Write the guards for the columns that the tree's conditions have read, in `scope.columns`."""
    dialect = scope.dialect
    guards = []
    for name, kind in scope.columns.items():
        may_be_text = kind in ("text", None)
        if kind is not None and dialect.has(f"not a {kind}"):
            is_misread = dialect.apply(f"not a {kind}", dialect.identifier(name))
            guards.append(f"{is_misread} /* not a {kind} */")
        if dialect.name is None:
            # If a column of numbers is missing, the test above finds its name to be no number.
            if not (kind == "number" and name[:1].isalpha()):
                guards.append(_is_not_a_column(fit, scope, name))
            if may_be_text:
                guards.append(_ignores_case(scope, name))
        elif may_be_text and not dialect.is_tested and not plain:
            guards.append(_is_not_a_level(fit, scope, name))
    return guards


def _is_not_a_column(fit: Fit, scope: Scope, name: str) -> str:
    """SQLite reads "name" as the string 'name' if there is no such column."""
    dialect = scope.dialect
    spelling = _spelling_that_is_no_level(fit, name)
    column = dialect.identifier(spelling)
    condition = f"{column} || '' = {dialect.text(spelling)}"
    # The column "1" may well hold 1. Unlike the string, that equals the number.
    number = parse_cell(name)
    if number is not None:
        condition += f" AND {column} <> {dialect.literal(number)}"
    if spelling != name:
        return f"{condition} /* no such column; if names heed case, pass dialect= */"
    return f"{condition} /* no such column */"


def _spelling_that_is_no_level(fit: Fit, name: str) -> str:
    """Return a column's name, in the other case if the column may hold that very text.

    A row of "smoker" that holds 'smoker' looks like a missing column. SQLite and DuckDB find the
    column as "SMOKER" too, and no row holds that.
    """
    texts = _known_texts(fit, name)
    for spelling in (name, name.translate(_ASCII_CASE_SWAP)):
        if spelling not in texts:
            return spelling
    raise ValueError(
        f"standard SQL cannot tell whether the column {name!r} exists, since it holds its own "
        "name; pass dialect="
    )


def _known_texts(fit: Fit, name: str) -> list[str]:
    """List the texts that a column may well hold: its predictors' levels and constants."""
    encoder = fit.description.encoder
    values: list[object] = []
    for source, variable in zip(encoder.formula.predictors, encoder.variables):
        if name not in columns_of(source):
            continue
        values += variable.levels
        nodes = [] if isinstance(source, str) else walk(source.tree)
        for node in nodes:
            if isinstance(node, Constant):
                values += node.value if isinstance(node.value, list) else [node.value]
    return [value for value in values if isinstance(value, str)]


def _ignores_case(scope: Scope, name: str) -> str:
    """Standard SQL has no way to shed a column's collation in DuckDB."""
    column = scope.dialect.identifier(name)
    return f"{column} || 'a' = {column} || 'A' /* its collation ignores case */"


def _is_not_a_level(fit: Fit, scope: Scope, name: str) -> str:
    """An untested dialect tidies no text, so it cannot tell a mistyped level from a new one."""
    encoder = fit.description.encoder
    index = encoder.variables[encoder.formula.predictors.index(name)].index
    column = scope.dialect.identifier(name)
    is_level = ExactText(scope, column).is_among(index, range(len(index.levels)))
    return f"{column} IS NOT NULL AND NOT ({is_level})"
