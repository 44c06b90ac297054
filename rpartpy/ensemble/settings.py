"""The settings of a bag and of a forest: reading them, and their defaults."""

import math
from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np

from ..base.checks import brief, real_number
from ..control import Control, ControlLike, merge_control
from ..fit.inputs import TrainingRows

Mtry = int | float | Literal["sqrt"] | None
Shrinkage = float | Literal["auto"]


def bag_control(control: ControlLike, keywords: Mapping[str, Any], **defaults: Any) -> Control:
    """No tree of a bag is cross-validated, and by default none is pruned."""
    settings = merge_control(control, keywords, **{"cp": 0, "maxcompete": 0, **defaults})
    if "xval" in keywords and not (isinstance(settings.xval, int) and settings.xval == 0):
        raise ValueError(
            f"xval must be 0 for a bag, which has its out-of-bag error instead; got "
            f"{brief(keywords['xval'])}. To keep rows together, pass groups=."
        )
    return replace(settings, xval=0)


def forest_control(
    control: ControlLike, keywords: Mapping[str, Any], training: TrainingRows
) -> Control:
    """The caller's settings, over a forest's defaults."""
    control = control.choices() if isinstance(control, Control) else control
    # At a cp of 0, a split that changes the probabilities but not the class would be cut away.
    defaults: dict[str, Any] = {"cp": -1}
    if not bag_control(control, keywords).sizes_given:
        # Shrinkage tames small leaves. Survival forests gain nothing from them, and are slower.
        least = 1 if training.bound.survival is None else 10
        defaults |= {"minbucket": least, "minsplit": 2 * least}
    if not np.isnan(training.x).any():
        defaults["maxsurrogate"] = 0  # They would take as long to find as the trees themselves.
    return bag_control(control, keywords, **defaults)


def default_mtry(training: TrainingRows) -> int:
    """How many predictors a node draws, unless the caller says. Measurement chose these rules."""
    count = len(training.x)
    if training.bound.ylevels is not None:
        return math.ceil(math.sqrt(count))
    if training.bound.survival is not None:
        return max(count // 3, min(count, 2))
    return math.ceil(2 * count / 3)


def read_mtry(mtry: Mtry, predictors: int) -> int | None:
    """How many of the predictors a node draws, or None for the default."""
    if mtry is None:
        return None
    if isinstance(mtry, str) and mtry == "sqrt":
        return math.isqrt(predictors)
    is_number = isinstance(mtry, Real) and not isinstance(mtry, bool)
    number: Any = mtry
    if is_number and not isinstance(mtry, Integral) and 0 < number <= 1:
        return max(1, math.floor(round(float(number) * predictors, 5)))
    if is_number and 1 <= number <= predictors and number == int(number):
        return int(number)
    rule = f"a count of predictors from 1 to {predictors}, a share above 0 and up to 1.0, or 'sqrt'"
    kind = ValueError if is_number or isinstance(mtry, str) else TypeError
    raise kind(f"mtry must be {rule}; got {brief(mtry)}")


def read_shrinkage(shrinkage: Shrinkage) -> float | None:
    """The strength of the shrinkage, or None for the one that is best out of bag."""
    if isinstance(shrinkage, str) and shrinkage == "auto":
        return None
    try:
        return real_number("shrinkage", shrinkage, 0)
    except (TypeError, ValueError) as error:
        rule = "'auto' or a finite number of at least 0, which is none"
        kind = ValueError if isinstance(shrinkage, str) else type(error)
        raise kind(f"shrinkage must be {rule}; got {brief(shrinkage)}") from None
