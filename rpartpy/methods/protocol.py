"""What a method is: R's init, eval and split, and what cross-validation needs."""

import pickle
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, fields, replace
from functools import cached_property
from typing import Any, Literal

from ..base.checks import brief, one_of
from .criteria import rescored
from .plain import declares

MethodName = Literal[
    "anova", "class", "classification", "poisson", "exp", "twoing", "ordinal", "generalized_gini"
]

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
        floats. If it declares `classes`, it also gets the distinct responses in all of the data.
        It returns a dict with ``y`` as the other functions should get it, and any of these:

        - ``parms``, as the other functions should get them.
        - ``names``, one for each value of a label.
        - ``ylevels``, the classes, if a label starts with a class number from 1.
        - ``probabilities``: True if a label holds a probability for each class.
        - ``survival``: each row's time and status, or start, stop and status, for curves.
        - ``print``, ``summary`` and ``text``, R's formats of a node.
        - ``panel``, the chart under a leaf: "shares", "box", "curve", or a function
          ``panel(ax, y, wt, label)``.
        - ``estimate``, a function that gives a leaf's columns in `leaves`.
        - ``style``, a `rpartpy.toolkit.Style`, which holds all the wording at once.
        - ``numresp`` and ``numy``, the widths of a label and of `y`, which are checked.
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
        Whether ``goodness`` is a share of the deviance of the rows that `split` was given. A
        built-in or compiled `split` says this for itself.
    name : str
        What printouts call the method.
    doc : str
        What `help` says of it.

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
    doc: str = ""

    def __post_init__(self) -> None:
        for part in _PARTS:
            function = getattr(self, part)
            if not callable(function) and (part in _REQUIRED or function is not None):
                raise TypeError(f"a method's {part} must be a function; got {brief(function)}")
        vars(self)["relative"] = bool(getattr(self.split, "relative", self.relative))
        if self.doc:
            vars(self)["__doc__"] = self.doc

    def __repr__(self) -> str:
        return f"<Method {self.name}>"

    def __reduce__(self) -> Any:
        if self.is_built_in:
            return as_method, (self.name,)
        # Methods are often written with lambdas and closures, which plain pickle refuses.
        import cloudpickle

        settings = {each.name: getattr(self, each.name) for each in fields(self)}
        return _unpickle, (cloudpickle.dumps(settings),)

    def __deepcopy__(self, memo: Any) -> "Method":
        # It never changes, and a copy, as in scikit-learn's `clone`, would compile again.
        return self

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
        """Whether every part says that it may run in several threads at once."""
        parts = (getattr(self, part) for part in _PARTS)
        return all(part is None or getattr(part, "thread_safe", False) for part in parts)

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
        return replace(self, split=rescored(self.split, goodness, stats), name="user", doc="")


def _unpickle(settings: bytes) -> Method:
    return Method(**pickle.loads(settings))


def register(*methods: Method) -> None:
    """Let `rpart` and model files know these methods by name."""
    _BUILT_IN.update((method.name, method) for method in methods)


def as_method(method: Any) -> Method:
    """The method that a name, a dict or a `Method` stands for. Pickles call this by name."""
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
