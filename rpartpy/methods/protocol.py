"""What a method is: R's init, eval and split, and what cross-validation needs."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Any

from ..base.checks import brief, one_of
from .compiled import AdditiveSplit
from .plain import declares

_BUILT_IN: dict[str, "Method"] = {}
_REQUIRED = ("init", "eval", "split")
_PARTS = (*_REQUIRED, "error", "refit")


@dataclass(frozen=True, repr=False, eq=False)
class Method:
    """A way to label nodes and score splits, given as functions on numpy arrays.

    Parameters
    ----------
    init : callable
        ``init(y, offset, parms, wt)`` is called once a fit. `y` is a `pandas.Categorical` or
        floats. It returns a dict with ``y`` as the other functions should get it, and optionally
        ``parms``, ``numresp``, ``numy``, ``ylevels``, ``summary``, ``print`` and ``text``. If it
        declares `classes`, it also gets the distinct responses in all of the data.
    eval : callable
        ``eval(y, wt, parms)`` returns a node's ``label`` (a number or a vector) and ``deviance``.
    split : callable
        ``split(y, wt, x, parms, continuous)`` returns ``goodness`` and ``direction``. If
        `continuous`, `x` is sorted, both have a value for each of the n - 1 cuts, and a direction
        of -1 sends low values left. Otherwise `x` holds level codes from 0, ``direction`` lists
        the k codes present, and ``goodness`` scores the k - 1 cuts of that list. It gets
        `minbucket` if it declares it. Both `eval` and `split` get `rows`, the positions of their
        rows in the data, if they declare it.
    error : callable, optional
        ``error(y, label, parms)`` returns each held-out row's loss. It gives the method `xerror`.
    refit : callable, optional
        ``refit(y, wt, parms)`` returns the `parms` for a fold, given its training rows.
    relative : bool
        Whether ``goodness`` is a share of the deviance of the rows that `split` was given.
    name : str
        What printouts call the method.

    Examples
    --------
    >>> import numpy as np
    >>> from rpartpy import anova, datasets, rpart
    >>> def median(y, wt, parms):
    ...     return {"label": np.median(y), "deviance": wt @ abs(y - np.median(y))}
    >>> robust = Method(anova.init, median, anova.split)
    >>> fit = rpart("Mileage ~ Weight", datasets.load("car.test.frame"), method=robust)
    >>> float(fit.frame.yval[1])
    23.0
    """

    init: Callable[..., Any]
    eval: Callable[..., Any]
    split: Callable[..., Any]
    error: Callable[..., Any] | None = None
    refit: Callable[..., Any] | None = None
    relative: bool = False
    _: KW_ONLY
    name: str = "user"

    def __post_init__(self) -> None:
        for part in _PARTS:
            function = getattr(self, part)
            if not callable(function) and (part in _REQUIRED or function is not None):
                raise TypeError(f"a method's {part} must be a function; got {brief(function)}")

    def __repr__(self) -> str:
        return f"<Method {self.name}>"

    def __reduce_ex__(self, protocol: Any) -> Any:
        return (as_method, (self.name,)) if self.is_built_in else super().__reduce_ex__(protocol)

    @cached_property
    def takes_classes(self) -> bool:
        """Whether `init` declares `classes`."""
        return declares(self.init, "classes")

    @property
    def is_built_in(self) -> bool:
        """Whether this is one of the package's own methods, unaltered."""
        return _BUILT_IN.get(self.name) is self

    @property
    def is_thread_safe(self) -> bool:
        """Whether it calls no Python of the user's while fitting."""
        if self.is_built_in:
            return True
        ours = {id(getattr(each, part)) for each in _BUILT_IN.values() for part in _PARTS}
        others = (self.init, self.eval, self.error, self.refit)
        is_compiled = isinstance(self.split, AdditiveSplit) and not self.split.has_users_stats
        return is_compiled and all(id(part) in ours for part in others)

    def with_criterion(
        self, goodness: Callable[..., float], stats: Callable[..., Any] | None = None
    ) -> "Method":
        """This method's labels, risk and display, with a new split criterion that runs compiled.

        Parameters
        ----------
        goodness : callable
            ``goodness(left, right)`` scores one split, from the sums of per-row statistics on each
            side: weight per class for the class and ordinal methods, (w, w * y) for anova, and
            (w * time, w * events) for poisson and exp. numba must be able to compile it.
        stats : callable, optional
            ``stats(y, wt)`` returns other statistics to sum, a row for each row of `y`.

        Returns
        -------
        Method

        Examples
        --------
        >>> from rpartpy import anova, datasets, rpart
        >>> def gap(left, right):
        ...     return abs(left[1] / left[0] - right[1] / right[0])
        >>> cars = datasets.load("car.test.frame")
        >>> rpart("Mileage ~ Weight", cars, method=anova.with_criterion(gap)).labels()[1]
        'Weight>=2290'
        """
        if not isinstance(self.split, AdditiveSplit):
            raise TypeError(f"with_criterion needs a built-in split; got {brief(self.split)}")
        if not callable(goodness) or not (stats is None or callable(stats)):
            raise TypeError(f"goodness and stats must be functions; got {brief((goodness, stats))}")
        split = self.split.with_criterion(goodness, stats)
        return replace(self, split=split, relative=False, name="user")


def built_in(name: str, *parts: Any, doc: str, **options: Any) -> Method:
    """Make a method that `rpart` also knows by name."""
    method = _BUILT_IN[name] = Method(*parts, **options, name=name)
    vars(method)["__doc__"] = doc
    return method


def as_method(method: Any) -> Method:
    if isinstance(method, Method):
        return method
    if isinstance(method, str):
        name = "class" if method == "classification" else method
        return _BUILT_IN[one_of("method", name, sorted(_BUILT_IN))]
    if not isinstance(method, Mapping):
        raise TypeError(f"method must be a name, a Method or a dict; got {brief(method)}")
    if not set(_REQUIRED) <= method.keys() <= {*_PARTS, "relative", "name"}:
        rule = "init, eval and split, and may hold error, refit, relative and name"
        raise ValueError(f"a method's dict must hold {rule}; got {brief(list(method))}")
    return Method(**method)


def read_parms(parms: Any, method: str, *keys: str) -> dict[str, Any]:
    """A built-in method's `parms`. One that it would ignore is refused."""
    if not isinstance(parms, Mapping | None):
        raise TypeError(f"parms must be a dict; got {brief(parms)}")
    for key in parms or ():
        if key not in keys:
            allowed = f"only {', '.join(keys)}" if keys else "no parms"
            raise ValueError(f"parms: method {method!r} takes {allowed}; got {key!r}")
    return {key: value for key, value in (parms or {}).items() if value is not None}


def refuse_offset(offset: Any, method: str) -> None:
    if offset is not None:
        raise ValueError(f"formula: method {method!r} takes no offset; got one")
