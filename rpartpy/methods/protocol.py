"""What a method is: R's init, eval and split, and what cross-validation and tests need besides.

A `Method` holds its functions as they were given. `Method.parts` has them as the classes of
`parts.py`, and `bound.py` joins those to a fit's rows. Pickles name this module.
"""

import pickle
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields, replace
from functools import cached_property, partial
from typing import Any, Literal, NoReturn

from ..base.checks import brief, one_of
from .from_scores import PlainScores, ScoresEval, ScoresSplit, TakingTurns
from .from_sums import SumsEval, SumsFunctions, SumsSplit
from .parts import Init, Parts, Scores, Split
from .plain import as_parts
from .styles import ProbabilityStyle, Style
from .validation import read_names
from .with_criterion import replace_criterion

MethodName = Literal[
    "anova", "class", "classification", "poisson", "exp", "twoing", "ordinal", "generalized_gini"
]

_BUILT_IN: dict[str, "Method"] = {}
_REQUIRED = ("init", "eval", "split")
_OPTIONAL = ("error", "refit", "scores")


@dataclass(frozen=True, repr=False, eq=False)
class Method:
    """A way to label nodes and score splits, given as functions on numpy arrays.

    Most methods are shorter and far faster when made by `from_sums` or `from_scores`.

    Below, a function "declares" an optional argument by having a parameter of that name.

    Your functions get copies of the arrays, and are never called from two threads at once. They may
    fit trees of their own. A built-in `init` accepts any key of `parms` that your functions name,
    as in ``parms["power"]``, and refuses other unknown keys.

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
        - ``print``, ``summary`` and ``text``, functions that return each node's text for a printed
          tree, a summary and a picture. As in R, they are ``print(yval, ylevel, digits)``,
          ``summary(yval, dev, wt, ylevel, digits)`` and
          ``text(yval, dev, wt, ylevel, digits, n, use_n)``.
        - ``panel``, the chart under a leaf: "shares", "box", "curve", or a function
          ``panel(ax, y, wt, label)``.
        - ``estimate``, a function ``estimate(y, wt, label, parms, confidence)`` of one leaf's
          rows, which returns a dict of its columns in `leaves`. It also gets `classes`, and each
          row's number among the `groups`, if it declares them.
        - ``style``, only as a built-in `init` returned it. It holds that method's wording.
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
        `label` has an entry for each row of `y`, so labels of several values are (rows, values).
    refit : callable, optional
        ``refit(y, wt, parms)`` returns the `parms` for a fold, given its training rows.
    relative : bool
        Whether ``goodness`` is a share of the deviance of the rows that `split` was given. It is
        then converted to a share of the whole node's, so that predictors with gaps compare fairly.
        A built-in or compiled `split` says this for itself.
    scores : callable, optional
        ``scores(y, wt, label, parms)``, as for `from_scores`. It lets `ctree` use the method.
    likelihood : bool
        Whether the deviance is known only up to a constant for each row, as -2 log-likelihood is,
        and so may be negative. `cp`, `rel error`, `xerror` and a relative ``goodness`` are then
        shares of the weight, and not of the deviance. So `rel error` is 1 + (the tree's deviance -
        the root's) / the root's weight, and `xerror` is the same with the held-out loss. A term of
        `error` that differs by row, such as a Poisson's log y!, affects `xstd`: keep it if it makes
        the rows' losses more alike.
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
    scores: Callable[..., Any] | None = None
    likelihood: bool = False
    name: str = "user"
    doc: str = ""

    def __post_init__(self) -> None:
        for role in (*_REQUIRED, *_OPTIONAL):
            function = getattr(self, role)
            is_left_out = function is None and role in _OPTIONAL
            if not is_left_out and not callable(function):
                raise TypeError(f"a method's {role} must be a function; got {brief(function)}")
        relative = self.split.relative if isinstance(self.split, Split) else bool(self.relative)
        object.__setattr__(self, "relative", relative)
        object.__setattr__(self, "likelihood", bool(self.likelihood))
        if self.doc:
            object.__setattr__(self, "__doc__", self.doc)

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
    def parts(self) -> Parts:
        """The functions, as objects that say how the engine may use them."""
        parts = as_parts(self.init, self.eval, self.split, self.error, self.refit, self.relative)
        if self.scores is None:
            return parts
        scores = self.scores if isinstance(self.scores, Scores) else PlainScores(self.scores)
        return parts._replace(init=parts.init.with_readers(scores.user_functions), scores=scores)

    @property
    def is_built_in(self) -> bool:
        """Whether this is one of the package's own methods, unaltered."""
        return _BUILT_IN.get(self.name) is self

    @property
    def is_thread_safe(self) -> bool:
        """Whether every part may run in several threads at once."""
        return all(part is None or part.thread_safe for part in self.parts)

    @property
    def declares_probabilities(self) -> bool:
        """Whether labels are known, before any fit, to hold class probabilities."""
        style = self.parts.eval.style
        return style is not None and bool(style.has_classes)

    @classmethod
    def from_sums(
        cls,
        stats: Callable[..., Any],
        label: Callable[..., Any],
        risk: Callable[..., Any],
        *,
        goodness: Callable[..., Any] | None = None,
        error: Callable[..., Any] | None = None,
        scores: Callable[..., Any] | None = None,
        init: Callable[..., Any] | None = None,
        names: Sequence[str] | None = None,
        probabilities: bool = False,
        likelihood: bool = False,
        name: str = "user",
    ) -> "Method":
        """Make a compiled method, for labels and risks that follow from sums over a node's rows.

        `label`, `risk` and `goodness` are compiled. They may use `math`, numpy and your other plain
        functions, and read `parms` by key. Outside variables are read again at each fit.

        Parameters
        ----------
        stats : callable
            ``stats(y, wt, parms)`` runs once a fit, and returns a row of statistics for each row.
            Without an `init`, a response of classes is a `pandas.Categorical`.
        label : callable
            ``label(sums, parms)`` is a node's label, a number or a vector. The side with the lower
            first label goes left.
        risk : callable
            ``risk(sums, parms)`` is its deviance. Infinity rules out any split that would make such
            a node. A risk within rounding of 0 is 0.
        goodness : callable, optional
            ``goodness(left, right, parms)`` scores a split, from the sums on each side. A split
            must score above 0. By default it is the drop in risk.
        error, scores, init : callable, optional
            As for `Method`. `error` gives the method `xerror`, and `scores` lets `ctree` use it.
        names : sequence of str, optional
            One for each value of a label.
        probabilities : bool
            Whether a label holds a probability for each class. The tree then predicts, draws and
            bags as a class tree does.
        likelihood : bool
            As for `Method`: the risk may be negative, and `cp` is a share of the weight.
        name : str
            What printouts call the method.

        Notes
        -----
        A function compiles in a fraction of a second, and scores eight cuts at a time, if it uses
        only these:

        - arithmetic, `math`, most of numpy, and scratch arrays;
        - loops of a fixed length, and branches that make at most 64 paths through the function
          (`np.where`, `min` and `max` add no paths);
        - `solve`, `inv`, `det`, `slogdet`, `cholesky` and `norm` from `np.linalg`;
        - `logsumexp`, `gammaln`, `betaln`, `xlogy`, `entr`, `rel_entr`, `expit` and `logit` from
          `scipy.special`.

        With anything else that numba compiles, it takes seconds, and scores one cut at a time.
        Every subset of a factor's levels is then tried up to 12 levels, and not 20.

        Arithmetic that fails gives inf or NaN, so catching `ZeroDivisionError` is refused. When
        cuts are scored one at a time, the only handler allowed is ``except Exception``. `argsort`
        keeps ties in order; pass ``kind="stable"`` so that it does in plain Python too. Printing,
        or changing an outside variable, does not happen for each cut.

        A method is compiled once in each process. It is compiled again only for a value of `parms`
        that shapes the code, such as the length of a loop, or sometimes a boolean.

        Rounding needs no guards. A statistic that is never negative has sums that are never
        negative, and one that is 0 on one side of a cut sums to exactly 0 there. A negative risk
        counts as 0 if it is within a billionth of the root's. The sum of squares
        ``s[2] - s[1] ** 2 / s[0]`` is recognised and computed from residuals, so it is safe at any
        mean.

        Examples
        --------
        >>> import numpy as np
        >>> from rpartpy import datasets, rpart
        >>> squares = Method.from_sums(
        ...     lambda y, wt, parms: np.column_stack([wt, wt * y, wt * y**2]),
        ...     lambda s, parms: s[1] / s[0],
        ...     lambda s, parms: s[2] - s[1] ** 2 / s[0],
        ... )
        >>> rpart("Mileage ~ Weight", datasets.load("car.test.frame"), method=squares).labels()[1]
        'Weight>=2568'
        """
        functions = SumsFunctions.of(stats, label, risk, goodness)
        return cls(
            _choose_init(init, readers=[stats, label, risk, goodness, error]),
            SumsEval(functions, _choose_style(names, probabilities)),
            SumsSplit(functions),
            error,
            scores=scores,
            likelihood=likelihood,
            name=name,
        )

    @classmethod
    def from_scores(
        cls,
        eval: Callable[..., Any],
        scores: Callable[..., Any],
        *,
        error: Callable[..., Any] | None = None,
        init: Callable[..., Any] | None = None,
        names: Sequence[str] | None = None,
        likelihood: bool = False,
        name: str = "user",
    ) -> "Method":
        """Make a method whose labels are not sums, such as quantiles or a model in each node.

        Python fits each node, and compiled code splits its residuals by weighted least squares. A
        split's `improve` is the share of their sum of squares that it explains. `ctree` tests the
        same residuals. While your functions run, numpy's linear algebra is held to one thread, so
        that it does not compete with the search.

        Parameters
        ----------
        eval : callable
            ``eval(y, wt, parms)`` returns a node's ``label`` and ``deviance``, as for `Method`.
        scores : callable
            ``scores(y, wt, label, parms)`` returns a residual, or a row of them, for each of a
            node's rows, not multiplied by `wt`. The side with the lower first residual goes left.
        error, init : callable, optional
            As for `Method`. `error` gives the method `xerror`.
        names : sequence of str, optional
            One for each value of a label.
        likelihood : bool
            As for `Method`: the deviance may be negative, and `cp` is a share of the weight.
        name : str
            What printouts call the method.

        Examples
        --------
        >>> import numpy as np
        >>> from rpartpy import datasets, rpart
        >>> def median(y, wt, parms):
        ...     return {"label": np.median(y), "deviance": wt @ abs(y - np.median(y))}
        >>> robust = Method.from_scores(median, lambda y, wt, label, parms: np.sign(y - label))
        >>> fit = rpart("Mileage ~ Weight", datasets.load("car.test.frame"), method=robust)
        >>> float(fit.frame.yval[1])
        23.0
        """
        for role, function in (("eval", eval), ("scores", scores)):
            if not callable(function):
                raise TypeError(f"{role} must be a function; got {brief(function)}")
        return cls(
            _choose_init(init, readers=[eval, scores, error]),
            ScoresEval(eval, _choose_style(names, probabilities=False)),
            ScoresSplit(eval, scores),
            TakingTurns(error) if callable(error) else error,
            scores=scores,
            likelihood=likelihood,
            name=name,
        )

    def with_criterion(
        self, goodness: Callable[..., float], stats: Callable[..., Any] | None = None
    ) -> "Method":
        """Make a method with this one's labels, risk and display, and a new, compiled criterion.

        Under `classification`, each class's weight is multiplied by its altered prior, and divided
        by its share of the data. The altered priors are the priors times the row sums of the loss
        matrix, scaled to add up to 1. For the plain weights, pass `stats`.

        Parameters
        ----------
        goodness : callable
            ``goodness(left, right)`` scores one split, from the sums of per-row statistics on each
            side: weight per class for the class and ordinal methods, (w, w * y) for anova, and
            (w * time, w * events) for poisson and exp. It is compiled as in `from_sums`. If it
            declares `parms` it gets them, and they may then hold keys of its own.
        stats : callable, optional
            ``stats(y, wt)`` returns other statistics to sum, a row for each row of `y`. It may
            declare `parms` too.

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
        split = replace_criterion(self.split, goodness, stats)
        init = self.parts.init.with_readers([goodness, stats])
        return replace(self, init=init, split=split, name="user", doc="")


def _choose_init(init: Any, readers: Sequence[Any]) -> Any:
    """Return the `init` of a method whose other functions are the `readers`."""
    if init is None:
        return _keep_response
    if not callable(init):
        return init  # `Method` refuses it.
    return Init(init, readers)


def _keep_response(y: Any, offset: Any, parms: Any, wt: Any) -> dict[str, Any]:
    """The `init` of a method that was given none."""
    if offset is not None:
        raise ValueError("formula: an offset needs an init that puts it in y; got no init=")
    return {"y": y}


def _choose_style(names: Sequence[str] | None, probabilities: bool) -> Style | None:
    """Return the style that a constructor's arguments declare, or None to leave it to `init`."""
    names = read_names(names)
    if probabilities:
        return ProbabilityStyle().changed(names=names)
    return Style().changed(names=names) if names else None


def _unpickle(settings: bytes) -> Method:
    """Rebuild a user's method. Pickles call this by name.

    Its functions may name code that is not here, such as another version's. An estimator that
    holds it can still predict, so the error is kept for the next fit.
    """
    try:
        return Method(**pickle.loads(settings))
    except (ImportError, AttributeError) as error:
        refuse = partial(_refuse_lost_method, str(error))
        return Method(refuse, refuse, refuse)


def _refuse_lost_method(cause: str, *arguments: Any) -> NoReturn:
    raise ValueError(
        f"method was pickled with code that cannot be found ({cause}). Make the method again."
    )


def register(*methods: Method) -> None:
    """Let `rpart` and model files know these methods by name."""
    for method in methods:
        _BUILT_IN[method.name] = method


def as_method(method: Any) -> Method:
    """Return the method that a name, a dict or a `Method` stands for. Pickles call this by name."""
    if isinstance(method, Method):
        return method
    if isinstance(method, str):
        name = "class" if method == "classification" else method
        return _BUILT_IN[one_of("method", name, sorted(_BUILT_IN))]
    if not isinstance(method, Mapping):
        raise TypeError(f"method must be a name, a Method or a dict; got {brief(method)}")
    allowed = {*_REQUIRED, *_OPTIONAL, "relative", "likelihood", "name"}
    if not set(_REQUIRED) <= method.keys() <= allowed:
        optional = "error, refit, scores, relative, likelihood and name"
        rule = f"init, eval and split, and may hold {optional}"
        raise ValueError(f"a method's dict must hold {rule}; got {brief(list(method))}")
    return Method(**method)
