"""A term that must be computed, such as log(x). A bare column needs none of this."""

import ast
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from .frames import Table
from .functions import CONSTANTS, FUNCTIONS, STANDARDISERS, learn_standardiser, numbers
from .rewriter import Rewritten, rewrite
from .tokens import Token, tokenize
from .values import array_of, plain

_INERT = (
    *(ast.BinOp, ast.UnaryOp, ast.Compare, ast.Call, ast.Name, ast.Constant, ast.List, ast.Tuple),
    *(ast.keyword, ast.operator, ast.unaryop, ast.cmpop, ast.Load),
)


@dataclass
class Term:
    text: str
    parts: Rewritten
    learnt: dict[str, tuple[float, float]] = field(default_factory=dict)

    @classmethod
    def read(
        cls,
        source: str,
        tokens: Sequence[Token],
        columns: Collection[str],
        namespace: Mapping[str, Any],
    ) -> "Term":
        text = source[tokens[0].start : tokens[-1].end]
        return cls(text, rewrite(source, tokens, columns, namespace))

    @classmethod
    def restore(
        cls, text: str, columns: Collection[str], objects: Mapping[str, Any], learnt: Any
    ) -> "Term":
        term = cls(text, rewrite(text, tokenize(text), columns, objects), learnt)
        if learnt.keys() != term._standardisers:
            raise ValueError(f"the term {text!r} lacks what it learnt from the training rows")
        return term

    def __reduce__(self) -> Any:
        return Term, (self.text, self.parts, self.learnt)

    @cached_property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(self.parts.columns.values()))

    @property
    def _standardisers(self) -> set[str]:
        return {at for at, name in self.parts.ours.items() if name in STANDARDISERS}

    @cached_property
    def syntax(self) -> ast.expr:
        return ast.parse(self.parts.code, mode="eval").body

    @property
    def function(self) -> str | None:
        """The name of our function that gives this term its value, if one does."""
        return self.called(self.syntax)

    def called(self, node: ast.AST) -> str | None:
        is_call = isinstance(node, ast.Call) and isinstance(node.func, ast.Name)
        return self.parts.ours.get(node.func.id) if is_call else None  # type: ignore[attr-defined]

    @property
    def is_inert(self) -> bool:
        """Whether it holds only columns, literals, operators, and calls of functions by name."""
        return all(
            isinstance(node, _INERT)
            and (not isinstance(node, ast.Call) or isinstance(node.func, ast.Name))
            for node in ast.walk(self.syntax)
        )

    def only_calls(self, names: Collection[str]) -> bool:
        """Whether these functions of the caller's are called wherever they appear."""
        called = {node.func.id for node in ast.walk(self.syntax) if isinstance(node, ast.Call)}  # type: ignore[attr-defined]
        return all(at in called for at, name in self.parts.borrowed.items() if name in names)

    def _walk(self) -> Iterator[tuple[ast.AST, bool]]:
        """Each node, and whether it is inside a function that sees missing values."""
        pending: list[tuple[ast.AST, bool]] = [(self.syntax, False)]
        while pending:
            node, is_shielded = pending.pop()
            yield node, is_shielded
            is_shielded |= isinstance(node, ast.Call) and self.called(node) in (None, "is.na")
            pending += [(child, is_shielded) for child in ast.iter_child_nodes(node)]

    @cached_property
    def _factor(self) -> tuple[Any, dict[str, Any]]:
        """patsy's evaluator, with each operand passed through one of `evaluate`'s guards."""
        import patsy

        insertions = []
        for node, is_shielded in self._walk():
            for operand, guard in _operands(node):
                guard = guard if is_shielded else f"{guard}_noting"
                insertions.append((operand.col_offset, -operand.end_col_offset, f"{guard}("))
                insertions.append((operand.end_col_offset, -np.inf, ")"))
        code = self.parts.code.encode()
        for offset, _, text in sorted(insertions, reverse=True):
            code = code[:offset] + text.encode() + code[offset:]
        factor, state = patsy.EvalFactor(code.decode()), {}  # type: ignore[var-annotated]
        factor.memorize_passes_needed(state, patsy.EvalEnvironment([{}]))
        return factor, state

    def evaluate(self, table: Table) -> Any:
        """A value for each row. It is missing where an input is, even under a comparison."""
        import patsy

        is_missing, parts = np.zeros(table.length, bool), self.parts

        def noting(guard: Callable[[Any], Any], values: Any) -> Any:
            if np.shape(values) == is_missing.shape:
                np.logical_or(is_missing, np.asarray(pd.isna(values)), out=is_missing)
            return guard(values)

        scope: dict[str, Any] = {at: parts.objects[name] for at, name in parts.borrowed.items()}
        for name, guard in _GUARDS.items():
            scope[name], scope[f"{name}_noting"] = guard, partial(noting, guard)
        for at, name in parts.columns.items():
            scope[at] = pd.Series(plain(table[name], name), copy=True)
        for at, name in parts.ours.items():
            scope[at] = FUNCTIONS.get(name) or partial(self._standardise, at)
        factor, state = self._factor
        try:
            with np.errstate(all="ignore"):
                result = factor.eval(state, scope)
        except patsy.PatsyError as error:
            # A column of nothing but gaps may have any dtype.
            if is_missing.all() and any(pd.isna(table[name]).all() for name in self.columns):
                self.learnt = dict.fromkeys(self._standardisers, (0.0, 1.0)) | self.learnt
                return np.full(table.length, np.nan)
            cause = error.__cause__ or error
            kind = TypeError if isinstance(cause, TypeError) else ValueError
            message = f"formula: {self.text} cannot be computed: {type(cause).__name__}: {cause}"
            raise kind(message) from cause
        return self._as_column(result, is_missing)

    def _standardise(self, at: str, x: Any) -> Any:
        if at not in self.learnt:
            self.learnt[at] = learn_standardiser(self.parts.ours[at], x)
        centre, spread = self.learnt[at]
        return (numbers(x) - centre) / spread

    def _as_column(self, result: Any, is_missing: np.ndarray) -> Any:
        if isinstance(result, list | tuple):
            result = np.fromiter(result, object)
        elif not isinstance(result, pd.Series | pd.api.extensions.ExtensionArray):
            result = np.asarray(result)
            result = result[:, 0] if result.shape[1:] == (1,) else result
        if result.shape[:1] != is_missing.shape or result.ndim > 2 or not self.columns:
            rule = f"give a value for each of the {len(is_missing)} rows, from their columns"
            raise ValueError(f"formula: {self.text} must {rule}; got shape {result.shape}")
        if result.ndim == 2:
            return np.where(is_missing[:, None], np.nan, result.astype(np.float64))
        series = pd.Series(result)
        if is_missing.any():
            series = (series.astype("boolean") if series.dtype == bool else series).mask(is_missing)
        return array_of(series)

    def borrowed_objects(self) -> dict[str, Any]:
        return {name: found for name, found in self.parts.objects.items() if name not in CONSTANTS}


def _operands(node: ast.AST) -> Iterator[tuple[Any, str]]:
    def guard_of(node: ast.AST) -> str | None:
        if isinstance(node, ast.BinOp):
            return "truths" if isinstance(node.op, ast.BitAnd | ast.BitOr) else "numbers"
        # A negative literal stays as it is, since it may be a whole number for some function.
        is_negation = isinstance(node, ast.UnaryOp) and not isinstance(node.operand, ast.Constant)
        return "numbers" if is_negation else None

    guard = "compared" if isinstance(node, ast.Compare) else guard_of(node)
    for child in ast.iter_child_nodes(node) if guard else ():
        # A long sum would nest too deep if each partial sum were guarded too.
        is_guarded = guard_of(child) == guard
        if isinstance(child, ast.expr) and not is_guarded:
            yield child, str(guard)


_GUARDS: dict[str, Callable[[Any], Any]] = {
    "numbers": numbers,
    "truths": lambda values: abs(numbers(values)) > 0,
    "compared": lambda values: values,
}
