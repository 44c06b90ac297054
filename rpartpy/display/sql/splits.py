"""The conditions under which a split sends a row left, and right."""

import math
from bisect import bisect_left
from functools import lru_cache

from ...columns.levels import Withheld
from ...columns.times import zone_from_name
from ...model.fit import Fit
from .operands import column_value, kind_of_levels
from .scopes import Inexpressible, Scope
from .terms import term_value
from .thresholds import rising_chain
from .values import Time, Truth, Value, is_one_of

_MICROS_OF_DOUBT = 10_000  # more than a double's spacing, for any time that can be stored


class SplitWriter:
    """A condition is true for the rows that the split sends that way, else false or NULL."""

    def __init__(self, fit: Fit, scope: Scope) -> None:
        self.fit, self.scope, self.encoder = fit, scope, fit.description.encoder
        self.splits = fit.tree.splits[["var", "cut", "low_side"]].tolist()
        self._values: dict[int, Value] = {}
        # A cut is written for both its sides in turn.
        self._number = lru_cache(2)(scope.dialect.number)
        self._codes: dict[int, str] = {}
        self._thresholds: dict[int, dict[float, float]] = {}  # for terms, by predictor and cut

    def condition(self, split: int, side: int) -> str:
        var, cut, low_side = self.splits[split]
        try:
            if var not in self._values:
                self._values[var] = self._read(var)
            if self.encoder.variables[var].has_levels:
                return self._on_levels(split, side)
            return self._on_cut(var, cut, is_low=side == low_side)
        except (Inexpressible, RecursionError) as error:
            advice = isinstance(error, Inexpressible) and str(error)
            language = f"SQL for {self.scope.dialect.name}" if self.scope.dialect.name else "SQL"
            raise ValueError(
                f"{language} cannot express the term {self.encoder.names[var]}; "
                f"{advice or 'make it a column of data'}"
            ) from None

    def _read(self, var: int) -> Value:
        source, variable = self.encoder.formula.predictors[var], self.encoder.variables[var]
        levels = [level for level in variable.levels if not isinstance(level, Withheld)]
        kind = kind_of_levels(levels) if variable.has_levels else variable.kind
        if isinstance(source, str):
            return column_value(self.scope, source, kind)
        if source.reads_other_rows:
            raise Inexpressible
        if kind != "number" or variable.has_levels:
            value = term_value(self.scope, source.tree, kind)
            if variable.kind in ("date", "duration") and not isinstance(value, Time):
                raise Inexpressible
            return (
                value.number().shared()
                if variable.kind == "boolean" and self.scope.has_names
                else value
            )
        chain, splits = rising_chain(source.tree), self.fit.tree.splits
        if chain.calls:
            cuts = splits["cut"][splits["var"] == var].tolist()
            self._thresholds[var] = chain.thresholds([-math.inf, *cuts])
        number = term_value(self.scope, chain.argument, kind).number()
        return number.shared() if self.scope.has_names else number

    def _on_cut(self, var: int, cut: float, is_low: bool) -> str:
        value, variable = self._values[var], self.encoder.variables[var]
        if isinstance(value, Time):
            zone = zone_from_name(variable.zone) if variable.zone else None
            below = value.is_at_most(_last_micro_before(cut), zone)
            return below if is_low else f"NOT ({below})"
        if isinstance(value, Truth) and 0 < cut <= 1:
            return f"NOT {value.sql}" if is_low else value.sql
        number, write, thresholds = value.number(), self._number, self._thresholds.get(var, {})
        bound, least = write(thresholds.get(cut, cut)), thresholds.get(-math.inf, -math.inf)
        if not is_low:
            return f"{number.sql} >= {bound}"
        # NaN is below nothing, so this side need not rule it out.
        below = f"{number.raw} < {bound}"
        return below if least == -math.inf else f"{number.raw} >= {write(least)} AND {below}"

    def _on_levels(self, split: int, side: int) -> str:
        var, cut, low_side = self.splits[split]
        value, variable = self._values[var], self.encoder.variables[var]
        if not self.scope.has_names:
            return value.is_among(variable.index, self.fit.level_sides(split)[side])
        if var not in self._codes:
            self._codes[var] = self.scope.share(value.code(variable.index))
        if variable.kind == "ordered":
            return f"{self._codes[var]} {'<=' if side == low_side else '>'} {int(cut)}"
        return is_one_of(self._codes[var], self.fit.level_sides(split)[side])


def _last_micro_before(cut: float) -> int:
    """The last microsecond whose seconds, as `predict` rounds them, lie below a cut."""
    whole = math.floor(cut)
    near = whole * 10**6 + round((cut - whole) * 10**6)
    micros = range(near - _MICROS_OF_DOUBT, near + _MICROS_OF_DOUBT)
    return micros[bisect_left(micros, cut, key=lambda at: at // 10**6 + at % 10**6 / 10**6)] - 1
