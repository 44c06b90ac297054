"""`Rpart` and `Bag`, the objects that users hold, and `save` and `load`.

A model's contents are defined lower down, by `Fit` and `Ensemble`. The verbs that print, draw or
assess one are functions in the layers above those, and become methods here.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import fields, replace
from typing import Any

from .assessment import diagnostics, importance as variable_importance
from .display.plots import charts, pictures, stability as stability_chart
from .display.sql import tree as sql
from .display.text import leaf_tables, printouts
from .ensemble.bag import Ensemble
from .explanation.contributions import contributions
from .model import prediction, pruning, reestimation, survival
from .model.model_argument import read_model
from .model.single_tree import Fit
from .storage.bags import read_bag, write_bag
from .storage.checks import reporting_damage, require
from .storage.descriptions import read_state
from .storage.files import read_file, write_file
from .storage.fits import read_fit, write_fit
from .storage.formulas import functions_of, require_safe_for_file
from .storage.migration import check_version, migrate


def save(fit: "Rpart | Bag", path: str | os.PathLike[str]) -> None:
    """Write a model as JSON. If that fails, any old file is left whole.

    The file holds levels, cuts and node summaries, but no rows, and no function of yours.
    As with `open`, links are followed, and a write-protected file is refused.

    Parameters
    ----------
    fit : Rpart or Bag
    path : path
    """
    if read_model(fit, "save") is not fit:
        raise TypeError(
            f"save needs a tree or a bag; got a {type(fit).__name__}, which load could not give "
            "back. Pickle it, or save its tree_ or forest_."
        )
    for term in fit.description.encoder.terms:
        require_safe_for_file(term)
    write_file(_state_of(fit), path)


def load(
    path: str | os.PathLike[str],
    functions: Mapping[str, Any] | Iterable[Callable[..., Any]] | None = None,
) -> "Rpart | Bag":
    """Read a model that `save` wrote, or a tree from R. No code in the file is run, then or later.

    R's file is an .rds of an rpart object, or an .RData that holds one. It needs the `r` extra.

    Parameters
    ----------
    path : path
    functions : dict or sequence of functions, optional
        Your own functions that the formula calls, by the names that it uses.

    Returns
    -------
    Rpart or Bag

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from rpartpy import datasets, rpart
    >>> fit = rpart("Species ~ .", datasets.load("iris"))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(fit, pathlib.Path(folder, "iris.json"))
    ...     str(load(pathlib.Path(folder, "iris.json"))) == str(fit)
    True
    """
    if not isinstance(functions, Mapping):
        functions = {function.__name__: function for function in functions or ()}
    return restore(read_file(path), functions, is_trusted=False, source=path)


def _state_of(model: Any) -> dict[str, Any]:
    return write_fit(model) if isinstance(model, Fit) else write_bag(model)


def restore(
    state: dict[str, Any], functions: Mapping[str, Any], is_trusted: bool, source: Any
) -> Any:
    """Make an `Rpart` or a `Bag` from a state of any version, or say how that is damaged.

    `functions` and `is_trusted` are as for `read_state`, and `source` names the file in errors.
    Pickles call this by name, so it must keep its name, its place and its arguments.
    """
    check_version(state, source)
    with reporting_damage(source):
        state = migrate(state)
        description, blocks = read_state(state, functions, is_trusted)
        if state["kind"] == "bag":
            return as_bag(read_bag(state, description, blocks))
        is_tree = state["kind"] == "tree" and [len(block.roots) for block in blocks] == [1]
        require(is_tree, "it holds neither a tree nor a bag")
        return as_rpart(read_fit(state, description, blocks[0].joined))


class _Stored:
    """Saving, pickling and copying, which are the same for a tree and a bag."""

    save = save

    def __reduce__(self: Any) -> Any:
        functions = functions_of(self.description.encoder)
        return restore, (_state_of(self), functions, True, "the pickle")

    def __copy__(self: Any, memo: Any = None) -> Any:
        # It never changes, and a copy should keep the rows that a pickle drops.
        return replace(self)

    __deepcopy__ = __copy__


class Rpart(_Stored, Fit):
    """A fitted tree. Every function whose first argument is a tree is also a method of it.

    Its tables are copies, so editing one does not change the tree.

    Attributes
    ----------
    frame : DataFrame
        A row for each node, by number; the children of node k are 2k and 2k + 1. As in R, it has
        the split's predictor `var`, the rows `n`, their weight `wt`, the risk `dev`, the label
        `yval`, `complexity`, `ncompete` and `nsurrogate`. Then come the method's own columns,
        and `reason`, why a leaf was not split. A tree from `ctree` also has `p_value`.
    splits : DataFrame
        A row for each split, with its `node`, and its `kind`: primary, competitor or surrogate.
        `var`, `count`, `ncat`, `improve`, the cut `index` and `adj` are as in R. For a factor,
        `left` and `right` list the levels that go each way.
    cptable : DataFrame
        A row for each nested subtree: `CP`, `nsplit`, `rel error`, `xerror`, `xstd`.
        Its index starts at 1, so R's ``which.min`` is ``idxmin``.
    where : Series
        The node of each row used.
    variable_importance : Series
        R's importance, largest first.
    formula : str
        The formula, as it was given.
    control : Control
        The settings of the fit.
    ylevels : Index or None
        The classes. A `yval` of 1 is the first.
    """

    predict = prediction.predict
    prune = pruning.prune
    snip_rpart = pruning.snip_rpart
    reestimate = reestimation.reestimate
    survival_curves = survival.survival_curves

    residuals = diagnostics.residuals
    xpred = diagnostics.xpred
    importance = variable_importance.importance
    contributions = contributions
    stability = stability_chart.stability

    print = printouts.print_rpart
    summary = printouts.summary
    printcp = printouts.printcp
    labels = printouts.labels
    path_rpart = printouts.path_rpart
    leaves = leaf_tables.leaves
    rules = leaf_tables.rules
    to_sql = sql.to_sql

    plot = pictures.plot
    text = pictures.text
    post = pictures.post
    plotcp = charts.plotcp
    rsq_rpart = charts.rsq_rpart
    meanvar = charts.meanvar
    plot_importance = charts.plot_importance
    plot_survival = charts.plot_survival
    _repr_png_ = pictures.notebook_picture

    def __repr__(self) -> str:
        return printouts.tree_text(self)


def as_rpart(fit: Fit) -> Rpart:
    """Return the same tree, with the verbs attached."""
    return Rpart(*(getattr(fit, each.name) for each in fields(fit)))


class Bag(_Stored, Ensemble):
    """Trees grown on samples of the rows, as `bagging` and `forest` return them.

    ``len(bag)`` counts them, and ``bag[i]`` is one of them, as an `Rpart` with its labels shrunk.
    A predicted number or probability is the mean of theirs, plus the mean of any `corrections`.

    Attributes
    ----------
    mtry : int
        How many predictors each node drew.
    shrinkage : float
        The strength of the hierarchical shrinkage; 0 is none.
    corrections : list of Rpart
        Trees grown on the others' out-of-bag residuals. Only a forest of means may have any.
    oob_prediction : Series or DataFrame
        Each row's class, value or named values, from the trees that did not draw it.
    oob_error : float or None
        The weighted mean of the method's `error` on those predictions.
    variable_importance : Series
        R's importance, averaged over the trees.
    """

    contributions = contributions
    plot_importance = charts.plot_importance

    @property
    def corrections(self) -> list[Rpart]:
        return [as_rpart(fit) for fit in self.correction_fits()]

    def __getitem__(self, index: int) -> Rpart:
        return as_rpart(self.tree_fit(index))

    def __iter__(self) -> Iterator[Rpart]:
        return map(self.__getitem__, range(len(self)))


def as_bag(ensemble: Ensemble) -> Bag:
    """Return the same trees, with saving and drawing attached."""
    return Bag(*(getattr(ensemble, each.name) for each in fields(ensemble)))
