"""The settings that limit a tree's growth."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import wraps
from inspect import signature, unwrap
from typing import Any, Literal, ParamSpec, TypedDict

import numpy as np

from .base.checks import brief, real_number, whole_number
from .base.types import Folds
from .engine.tree import MAX_DEPTH

_MORE_THAN_ANY_DATA = 2**31
_Arguments = ParamSpec("_Arguments")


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
    """Checked settings. Make them with `rpart_control`, which describes each."""

    minsplit: int
    minbucket: int
    cp: float
    maxcompete: int
    maxsurrogate: int
    usesurrogate: int
    xval: Any
    surrogatestyle: int
    maxdepth: int
    sizes_given: tuple[str, ...] = field(default=("minsplit", "minbucket"), repr=False)
    left_out: tuple[str, ...] = field(default=(), repr=False)  # of the call of `rpart_control`

    def settings(self) -> dict[str, Any]:
        """The arguments that make this again. A size that followed from the other is left out."""
        derived = {"minsplit", "minbucket"}.difference(self.sizes_given)
        return {name: getattr(self, name) for name in NAMES if name not in derived}

    def choices(self) -> dict[str, Any]:
        """The settings, less those that are merely a single tree's defaults."""
        return {
            name: value
            for name, value in self.settings().items()
            if name not in self.left_out or not np.array_equal(value, getattr(_DEFAULTS, name))
        }


def _noting_omissions(make: Callable[_Arguments, Control]) -> Callable[_Arguments, Control]:
    """A default cannot be told by its value from a choice, which a forest must honour."""

    @wraps(make)
    def noted(*arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> Control:
        left_out = tuple(name for name in NAMES[len(arguments) :] if name not in keywords)
        return replace(make(*arguments, **keywords), left_out=left_out)

    return noted


@_noting_omissions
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
        The fewest rows in a node that may be split: 20, or three times `minbucket` if given.
    minbucket : int, optional
        The fewest rows in a leaf: a third of `minsplit`.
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
        Agreement is a share of the rows that have the primary (0), or that have both (1).
    maxdepth : int
        The deepest level, at most 30. The root is level 0.

    Returns
    -------
    Control

    Examples
    --------
    >>> rpart_control(minbucket=5).minsplit
    15
    """
    sizes = {"minsplit": minsplit, "minbucket": minbucket}
    given = {name: whole_number(name, size) for name, size in sizes.items() if size is not None}
    minsplit = given.get("minsplit", 3 * given["minbucket"] if "minbucket" in given else 20)
    if not (isinstance(xval, Iterable) or hasattr(xval, "split")):
        xval = whole_number("xval", xval)
        if xval == 1:
            raise ValueError("xval must be 0, at least 2, or a label for each row; got 1")
    return Control(
        min(minsplit, _MORE_THAN_ANY_DATA),
        min(given.get("minbucket", round(minsplit / 3)), _MORE_THAN_ANY_DATA),
        real_number("cp", cp),
        whole_number("maxcompete", maxcompete),
        whole_number("maxsurrogate", maxsurrogate),
        whole_number("usesurrogate", usesurrogate, 0, 2),
        xval,
        whole_number("surrogatestyle", surrogatestyle, 0, 1),
        whole_number("maxdepth", maxdepth, 0, MAX_DEPTH),
        tuple(given),
    )


NAMES = tuple(signature(rpart_control).parameters)
_settle = unwrap(rpart_control)  # A fit's own settings are all meant.
_DEFAULTS = _settle()


ControlLike = Control | Mapping[str, Any] | None


def merge_control(control: Any, keywords: Mapping[str, Any], **defaults: Any) -> Control:
    """Keywords win over `control`, and that over the caller's defaults."""
    if control is None and not keywords and not defaults:
        return _DEFAULTS
    if isinstance(control, Control):
        control = control.settings()
    elif not isinstance(control, Mapping | None):
        raise TypeError(f"control must be rpart_control(...) or a dict; got {brief(control)}")
    settings = {**defaults, **(control or {}), **keywords}
    for name in settings.keys() - NAMES:
        hints = [f"; did you mean {hint!r}?" for hint in get_close_matches(str(name), NAMES, 1)]
        raise TypeError(
            f"a control must be one of {', '.join(NAMES)}; got {name!r}{''.join(hints)}"
        )
    return _settle(**settings)
