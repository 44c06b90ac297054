"""What a predictor was at fit time, which fixes how it is encoded ever after."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..base.checks import brief
from .misread import check_text
from .values import as_factor, as_floats, kind_of, plain

KINDS = ("number", "boolean", "factor", "ordered", "date", "duration")


@dataclass(frozen=True)
class Variable:
    """Numbers stay as they are, dates and durations become seconds, and levels codes from 0."""

    kind: str
    levels: tuple[Any, ...] = ()
    zone: str | None = None
    is_daily: bool = False  # every training date fell on a midnight

    @property
    def has_levels(self) -> bool:
        return self.kind in ("factor", "ordered")

    @cached_property
    def _codes(self) -> dict[Any, int]:
        return {level: code for code, level in enumerate(self.levels)}

    def encode(self, values: Any, name: str, unseen: dict[str, list[Any]]) -> np.ndarray:
        """Encode new values, and note in `unseen` any levels that the fit did not know."""
        values = plain(values, name)
        if self.has_levels:
            return self._encode_levels(values, name, unseen)
        if isinstance(values, pd.Categorical):
            values = plain(values.astype(object), name)
        kind, wanted = kind_of(values), "number" if self.kind == "boolean" else self.kind
        if kind == wanted and (kind != "date" or (values.tz is None) == (self.zone is None)):
            return as_floats(values)
        for value in values[~pd.isna(values)][:1]:
            zone = f" {'with' if self.zone else 'without'} a time zone" if wanted == "date" else ""
            found = f"{'the text ' * (kind == 'text')}{brief(value)}"
            raise TypeError(
                f"column {name!r} must hold {wanted}s{zone}, as in the fit; got {found}"
            )
        return np.full(len(values), np.nan)

    def _encode_levels(self, values: Any, name: str, unseen: dict[str, list[Any]]) -> np.ndarray:
        if isinstance(values, pd.Categorical):
            codes, present = values.codes, values.categories.tolist()
        else:
            codes, distinct = pd.factorize(values)
            present = distinct.tolist()
        recoding = np.array([*(self._codes.get(level, np.nan) for level in present), np.nan])
        encoded = recoding.take(codes)
        if np.isnan(recoding[:-1]).any():
            for code in np.unique(codes[np.isnan(encoded) & (codes >= 0)]):
                unseen.setdefault(name, []).append(present[code])
        return encoded

    def decode(self, value: float) -> Any:
        """A number on this variable's scale, such as a cut, as the user would write it."""
        if self.kind not in ("date", "duration") or not np.isfinite(value):
            return value
        micros = round(value * 10**6)
        if self.kind == "duration":
            return pd.Timedelta(np.timedelta64(micros, "us"))
        moment = pd.Timestamp(np.datetime64(micros, "us"))
        return moment.tz_localize("UTC").tz_convert(self.zone) if self.zone else moment

    def decode_all(self, values: np.ndarray) -> Any:
        if self.has_levels:
            codes = np.where(np.isnan(values), -1, values).astype(np.intp)
            return pd.Categorical.from_codes(codes, list(self.levels), self.kind == "ordered")
        if self.kind in ("date", "duration"):
            return pd.array([pd.NaT if np.isnan(value) else self.decode(value) for value in values])
        return values


NUMBER, BOOLEAN = Variable("number"), Variable("boolean")


def settle_text(values: Any, name: str) -> Any:
    """Plain values, with text made a factor unless it looks misread."""
    values = plain(values, name)
    if kind_of(values) == "text":
        values = as_factor(values)
        check_text(name, values.categories.tolist())
    return values


def learn_variable(values: Any, name: str, out: np.ndarray) -> Variable:
    """Encode a training column into `out`."""
    if type(values) is np.ndarray and values.dtype.kind in "fi":
        out[:] = values
        return NUMBER
    values = settle_text(values, name)
    if isinstance(values, pd.Categorical):
        out[:] = values.codes
        out[out < 0] = np.nan
        return Variable(
            "ordered" if values.ordered else "factor", tuple(values.categories.tolist())
        )
    out[:] = as_floats(values)
    if kind_of(values) == "number":
        return BOOLEAN if values.dtype.kind == "b" else NUMBER
    if kind_of(values) == "duration":
        return Variable("duration")
    is_daily = bool((values == values.normalize())[~values.isna()].all())
    return Variable("date", zone=zone_name(values.tz), is_daily=is_daily)


def zone_name(zone: Any) -> str | None:
    if zone is None:
        return None
    # A zone without a name in the standard database is shown as UTC, the same instants.
    return getattr(zone, "key", None) or getattr(zone, "zone", None) or "UTC"
