"""The settings of a bag and of a forest: reading them, and their defaults."""

import math
from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, Literal, NamedTuple

import numpy as np

from ..base.checks import brief, real_number, whole_number
from ..control import Control, ControlLike, merge_control
from ..fit.inputs import TrainingRows
from .means_and_rates import LabelKind, can_be_corrected

Mtry = int | float | Literal["sqrt"] | None
Shrinkage = float | Literal["auto"]

_TREES = 200  # with their corrections, if any
_MOST_TREES = 10**6
# A smaller leaf would come close to giving away a row. Survival forests gain nothing under 10.
_LEAF_SIZE = 5
_SURVIVAL_LEAF_SIZE = 10
_MOST_LEAVES_IN_A_CORRECTION = 5000
# Complete data need surrogates only for gaps in new rows, and those matter little in small nodes.
_SURROGATES_FOR_NEW_ROWS = 2
_ROWS_WORTH_SURROGATES = 40


class Settings(NamedTuple):
    """How to grow a bag. The defaults are those of plain bagging, whose trees are `rpart`'s."""

    control: Control
    n_trees: int
    mtry: int
    is_forest: bool = False
    shrinkage: float | None = 0.0  # None for the strength that is best out of bag
    correction_control: Control | None = None  # None where no corrections are grown
    has_maxdepth: bool = True  # If not, `control.maxdepth` is ignored.
    min_rows_for_surrogates: int = 0  # A smaller node gets them only if one of its rows needs them.


def bag_control(control: ControlLike, keywords: Mapping[str, Any], **defaults: Any) -> Control:
    """Put the caller's settings over a bag's defaults: no pruning, and no cross-validation."""
    settings = merge_control(control, keywords, **{"cp": 0, "maxcompete": 0, **defaults})
    if "xval" in keywords and not (isinstance(settings.xval, int) and settings.xval == 0):
        raise ValueError(
            f"xval must be 0 for a bag, which has its out-of-bag error instead; got "
            f"{brief(keywords['xval'])}. To keep rows together, pass groups=."
        )
    return replace(settings, xval=0)


def forest_settings(
    training: TrainingRows,
    label_kind: LabelKind,
    control: ControlLike,
    keywords: Mapping[str, Any],
    *,
    n_trees: int | None,
    mtry: int | None,
    shrinkage: float | None,
    correction: bool,
) -> Settings:
    """Fill in what the caller of `forest` left to the defaults, which depend on the data."""
    chosen = control.choices() if isinstance(control, Control) else control
    given = {*(chosen or ()), *keywords}
    # At a cp of 0, a split that changes the probabilities but not the class would be cut away.
    defaults: dict[str, Any] = {"cp": -1}
    if not bag_control(control, keywords).sizes_given:
        leaf_size = _LEAF_SIZE if training.bound.survival is None else _SURVIVAL_LEAF_SIZE
        defaults |= {"minbucket": leaf_size, "minsplit": 2 * leaf_size}
    min_rows_for_surrogates = 0
    if "maxsurrogate" not in given and not np.isnan(training.x).any():
        defaults["maxsurrogate"] = _SURROGATES_FOR_NEW_ROWS
        min_rows_for_surrogates = _ROWS_WORTH_SURROGATES

    tries_correction = correction and can_be_corrected(training.bound, label_kind)
    if n_trees is None:
        n_trees = _TREES // 2 if tries_correction else _TREES
    limits = bag_control(control, keywords, **defaults)
    return Settings(
        limits,
        n_trees,
        mtry or _default_mtry(training, tries_correction),
        is_forest=True,
        shrinkage=shrinkage,
        correction_control=_correction_control(limits, training) if tries_correction else None,
        has_maxdepth="maxdepth" in given,
        min_rows_for_surrogates=min_rows_for_surrogates,
    )


def _correction_control(control: Control, training: TrainingRows) -> Control:
    """Give the corrections larger leaves on long data, where small ones only take room."""
    leaf_size = max(control.minbucket, training.x.shape[1] // _MOST_LEAVES_IN_A_CORRECTION)
    return replace(control, minbucket=leaf_size)


def read_tree_count(name: str, n_trees: int) -> int:
    return whole_number(name, n_trees, 1, _MOST_TREES)


def _default_mtry(training: TrainingRows, tries_correction: bool) -> int:
    """Return how many predictors a node draws. Measurement chose these rules."""
    n_vars = len(training.x)
    if training.bound.ylevels is not None:
        return math.ceil(math.sqrt(n_vars))
    at_least = min(n_vars, 2)
    if training.bound.survival is not None:
        return max(n_vars // 3, at_least)
    if tries_correction:
        return max(math.ceil(n_vars / 2), at_least)
    return math.ceil(2 * n_vars / 3)


def read_mtry(mtry: Mtry, n_vars: int) -> int | None:
    """Return how many of the predictors a node draws, or None for the default."""
    if mtry is None:
        return None
    if isinstance(mtry, str) and mtry == "sqrt":
        return math.isqrt(n_vars)
    is_number = isinstance(mtry, Real) and not isinstance(mtry, bool)
    if is_number:
        number: Any = mtry
        if not isinstance(mtry, Integral) and 0 < number <= 1:
            return max(1, math.floor(round(float(number) * n_vars, 5)))
        if 1 <= number <= n_vars and number == int(number):
            return int(number)
    rule = f"a count of predictors from 1 to {n_vars}, a share above 0 and up to 1.0, or 'sqrt'"
    error_type = ValueError if is_number or isinstance(mtry, str) else TypeError
    raise error_type(f"mtry must be {rule}; got {brief(mtry)}")


def read_shrinkage(shrinkage: Shrinkage) -> float | None:
    """Return the strength of the shrinkage, or None for the one that is best out of bag."""
    if isinstance(shrinkage, str) and shrinkage == "auto":
        return None
    try:
        return real_number("shrinkage", shrinkage, 0)
    except (TypeError, ValueError) as error:
        rule = "'auto' or a finite number of at least 0, which is none"
        error_type = ValueError if isinstance(shrinkage, str) else type(error)
        raise error_type(f"shrinkage must be {rule}; got {brief(shrinkage)}") from None
