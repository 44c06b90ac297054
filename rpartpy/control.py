"""The settings that limit a tree's growth."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import wraps
from inspect import signature
from typing import Any, Literal, ParamSpec, TypedDict

import numpy as np

from .base.checks import brief, real_number, whole_number
from .base.types import Folds
from .engine.tree import MAX_DEPTH

_MORE_ROWS_THAN_ANY_DATA = 2**31  # Sizes are capped at this, to fit the engine's integers.
_Arguments = ParamSpec("_Arguments")

# What to pass here for the keywords of scikit-learn, ranger and partykit, and for keys of `parms`.
_EQUIVALENTS = {
    "n_estimators": "a forest's ntree",
    "num_trees": "a forest's ntree",
    "max_features": "a forest's mtry",
    "min_samples_leaf": "minbucket",
    "min_samples_split": "minsplit",
    "mincriterion": "ctree's alpha, which is 1 - mincriterion",
    **{key: f"parms={{{key!r}: ...}}" for key in ("loss", "prior", "split", "shrink", "risk")},
}


class ControlArguments(TypedDict, total=False):
    """The arguments of `rpart_control`, for a type checker to know them where they are keywords."""

    minsplit: int | None
    minbucket: int | None
    cp: float
    maxcompete: int
    maxsurrogate: int
    usesurrogate: Literal[0, 1, 2]
    xval: Folds
    surrogatestyle: Literal[0, 1]
    maxdepth: int


@dataclass(frozen=True, eq=False)
class Control:
    """The settings of a fit, as `rpart_control` returns them.

    There is an attribute for each argument. See `rpart_control` for their meanings.
    """

    # Pickles hold these attributes by name, so none may be renamed.
    minsplit: int
    minbucket: int
    cp: float
    maxcompete: int
    maxsurrogate: int
    usesurrogate: int
    xval: Any
    surrogatestyle: int
    maxdepth: int
    # Which of minsplit and minbucket the user gave. One that was not given follows from the other.
    sizes_given: tuple[str, ...] = field(default=("minsplit", "minbucket"), repr=False)
    # The arguments that the user's call of `rpart_control` left out.
    left_out: tuple[str, ...] = field(default=(), repr=False)

    def settings(self) -> dict[str, Any]:
        """Return the arguments of `rpart_control` that make this again.

        A size that was not given is left out, so that it follows if the other is overridden.
        """
        derived = {"minsplit", "minbucket"}.difference(self.sizes_given)
        return {name: getattr(self, name) for name in CONTROL_NAMES if name not in derived}

    def choices(self) -> dict[str, Any]:
        """Return the settings that the user chose. A forest has its own defaults for the others.

        >>> rpart_control(cp=0.01, maxdepth=3).choices()
        {'cp': 0.01, 'maxdepth': 3}
        """
        defaults = rpart_control()
        return {
            name: value
            for name, value in self.settings().items()
            # One that was left out of the call may have been set since, by `dataclasses.replace`.
            if name not in self.left_out or not np.array_equal(value, getattr(defaults, name))
        }


ControlLike = Control | Mapping[str, Any] | None


def _records_left_out(function: Callable[_Arguments, Control]) -> Callable[_Arguments, Control]:
    """Make `rpart_control` fill in `Control.left_out`.

    Inside the function, a default cannot be told from the same value given on purpose.
    """

    @wraps(function)
    def wrapper(*arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> Control:
        not_positional = CONTROL_NAMES[len(arguments) :]
        left_out = tuple(name for name in not_positional if name not in keywords)
        return replace(function(*arguments, **keywords), left_out=left_out)

    return wrapper


@_records_left_out
def rpart_control(
    minsplit: int | None = None,
    minbucket: int | None = None,
    cp: float = 0.01,
    maxcompete: int = 4,
    maxsurrogate: int = 5,
    usesurrogate: Literal[0, 1, 2] = 2,
    xval: Folds = 10,
    surrogatestyle: Literal[0, 1] = 0,
    maxdepth: int = MAX_DEPTH,
) -> Control:
    """Collect the settings of a fit, as R's `rpart.control` does.

    Parameters
    ----------
    minsplit : int, optional
        The fewest rows in a node that may be split. By default 20, or three times `minbucket`.
    minbucket : int, optional
        The fewest rows in a leaf. By default a third of `minsplit`.
    cp : float
        A split is kept if it lowers the risk by more than this share of the root's, on average
        over the splits beneath it. A negative value keeps every split.
    maxcompete : int
        How many runners-up to record at each split.
    maxsurrogate : int
        How many surrogate splits to record.
    usesurrogate : {0, 1, 2}
        A row that lacks the split's predictor stays at the node (0), tries the surrogates (1),
        or tries them and then follows the majority (2).
    xval : int, str, sequence or splitter
        The number of cross-validation folds, or 0 for none; a fold's label for each row, or the
        name of a column of them; or a scikit-learn splitter that tests each row once.
    surrogatestyle : {0, 1}
        Surrogates are ranked by the share of rows that they send the same way as the primary
        split. It is a share of the rows that have the primary's predictor (0), or that have both
        predictors (1). So 0 counts a surrogate's own missing values against it.
    maxdepth : int
        The greatest depth of any node, at most 30. The root has depth 0.

    Returns
    -------
    Control

    Examples
    --------
    >>> rpart_control(minbucket=5).minsplit
    15
    """
    sizes_given = []
    if minsplit is not None:
        minsplit = whole_number("minsplit", minsplit)
        sizes_given.append("minsplit")
    if minbucket is not None:
        minbucket = whole_number("minbucket", minbucket)
        sizes_given.append("minbucket")
    if minsplit is None:
        minsplit = 20 if minbucket is None else 3 * minbucket
    if minbucket is None:
        minbucket = round(minsplit / 3)

    # Labels and splitters are checked later, against the data.
    if not (isinstance(xval, Iterable) or hasattr(xval, "split")):
        xval = whole_number("xval", xval)
        if xval == 1:
            raise ValueError("xval must be 0, at least 2, or a label for each row; got 1")
    return Control(
        minsplit=min(minsplit, _MORE_ROWS_THAN_ANY_DATA),
        minbucket=min(minbucket, _MORE_ROWS_THAN_ANY_DATA),
        cp=real_number("cp", cp),
        maxcompete=whole_number("maxcompete", maxcompete),
        maxsurrogate=whole_number("maxsurrogate", maxsurrogate),
        usesurrogate=whole_number("usesurrogate", usesurrogate, 0, 2),
        xval=xval,
        surrogatestyle=whole_number("surrogatestyle", surrogatestyle, 0, 1),
        maxdepth=whole_number("maxdepth", maxdepth, 0, MAX_DEPTH),
        sizes_given=tuple(sizes_given),
    )


def read_alpha(alpha: Any) -> float:
    """Check the level of `ctree`'s test."""
    if not 0 < real_number("alpha", alpha) <= 1:
        raise ValueError(f"alpha must be above 0 and at most 1; got {brief(alpha)}")
    return float(alpha)


CONTROL_NAMES = tuple(signature(rpart_control).parameters)


def merge_control(control: Any, keywords: Mapping[str, Any], **defaults: Any) -> Control:
    """Combine a call's settings. Its keywords win over its `control=`, and that over `defaults`.

    A learner with `defaults` of its own takes from an `rpart_control(...)` only what it was given.

    >>> merge_control({"cp": 0.1, "maxdepth": 3}, {"cp": 0.2}).cp
    0.2
    """
    if isinstance(control, Control):
        control = control.choices() if defaults else control.settings()
    elif not isinstance(control, Mapping | None):
        raise TypeError(f"control must be rpart_control(...) or a dict; got {brief(control)}")
    settings = {**defaults, **(control or {}), **keywords}
    if unknown := [name for name in settings if name not in CONTROL_NAMES]:
        message = f"a control must be one of {', '.join(CONTROL_NAMES)}; got {unknown[0]!r}"
        if unknown[0] in _EQUIVALENTS:
            message += f"; use {_EQUIVALENTS[unknown[0]]}"
        elif close := get_close_matches(str(unknown[0]), CONTROL_NAMES, 1):
            message += f"; did you mean {close[0]!r}?"
        raise TypeError(message)
    # All of a fit's settings count as chosen, so `forest(control=fit.control)` takes every one.
    return replace(rpart_control(**settings), left_out=())
