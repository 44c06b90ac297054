"""Translating an rpart object into the state of a saved tree.

R's help page `rpart.object` describes the parts that are read here. No kernel is called, since
`storage.trees` has yet to check the tree, when it reads the state.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...base.checks import brief
from ...columns.times import SECONDS_PER_DAY
from ...columns.variables import Variable
from ...control import CONTROL_NAMES, Control, rpart_control
from ...engine.tree import LEFT, NODE, NONE, RIGHT, SPLIT, STAY, Reason, Tree
from ...formula.design import Encoder
from ...methods.classes import MOST_CLASSES
from ...methods.protocol import as_method
from ...methods.styles import AnovaStyle, ClassStyle, RateStyle, SurvivalStyle
from ...model.cuts import Cut, round_cut
from ...model.description import Description
from ...model.single_tree import Fit, Remembered
from ..arrays import LARGEST_INT32, check_counts
from ..checks import Refusal, require
from ..fits import write_fit
from .formulas import read_levels, translate_formula
from .objects import RValue

_STYLES = {"anova": AnovaStyle, "class": ClassStyle, "poisson": RateStyle, "exp": SurvivalStyle}

# R's codes, in `csplit`, for where a level goes.
_GOES_LEFT = 1
_IS_ABSENT = 2
_GOES_RIGHT = 3

# How to take the tree out of another package's object, by that object's class.
_WRAPPERS = {
    "train": "fit$finalModel",
    "model_fit": "extract_fit_engine(fit)",
    "workflow": "extract_fit_engine(fit)",
}
_TYPE_NAMES = {
    "VEC": "a list",
    "CLO": "a function",
    "NILVALUE": "NULL",
    "STR": "text",
    **dict.fromkeys(["INT", "REAL", "LGL"], "a numeric or logical vector"),
}
_ROUNDING = 1e-10
_CUT_AS_R_PRINTS_IT = Cut(digits=7, is_whole=False, is_count=False, codes=())


def find_tree(saved: RValue, is_workspace: bool) -> RValue:
    """Return the rpart object that was saved, alone or as the only one in a workspace."""
    if is_workspace:
        objects = dict(saved.items())
        names = [name for name, each in objects.items() if "rpart" in each.classes]
        if len(names) == 1:
            return objects[names[0]]
        found = f"several, {brief(names)}" if names else f"none among {brief(list(objects))}"
        raise Refusal(
            f"a workspace must hold one object of class 'rpart'; got {found}. In R, write the "
            "tree alone with saveRDS."
        )
    if "rpart" in saved.classes:
        return saved

    found = _TYPE_NAMES.get(saved.type, f"an object of type {saved.type}")
    if saved.classes:
        found = f"one of class {', '.join(map(repr, saved.classes))}"
    advice = ""
    for name in saved.classes:
        if name in _WRAPPERS:
            advice = (
                f" If it wraps a tree, save {_WRAPPERS[name]} in R. That reads the columns as the "
                "wrapper prepared them, such as a dummy for each level."
            )
    raise Refusal(f"it must hold an object of class 'rpart'; got {found}.{advice}")


def translate_tree(fit: RValue) -> dict[str, Any]:
    """Return the state of an rpart object, as `write_fit` writes that of any tree."""
    [method] = fit["method"].texts()
    if method not in _STYLES:
        raise Refusal(
            f"its method must be one of {', '.join(_STYLES)}; got {method!r}. A user-written "
            "method is R code, which is never run."
        )
    names, columns = _read_split_table(fit.get("splits"))
    cuts = defaultdict(list)
    for name, cut in zip(names, columns["index"].tolist()):
        cuts[name].append(cut)
    encoder = translate_formula(fit, cuts)

    # R's names of the predictors here may differ from the model frame's, by their backquotes.
    predictor_names = fit["ordered"].attribute("names").texts()
    require(len(predictor_names) == len(encoder.variables), "the predictors do not match")
    places = {name: var for var, name in enumerate(predictor_names)}
    predictors = [places[name] for name in names]

    control = _translate_control(fit["control"])
    nodes = _translate_nodes(fit["frame"], control)
    splits, levels = _translate_splits(columns, predictors, fit.get("csplit"), encoder.variables)
    description = _describe(fit, method, encoder, control)
    tree = Tree(nodes, _translate_labels(fit["frame"], description), splits, levels)
    table = _translate_cp_table(fit["cptable"], tree)
    remembered = Remembered(cuts=_shorten_long_cuts(tree, encoder.variables))
    return write_fit(Fit(description, tree, table, None, remembered))


def _counts(numbers: np.ndarray) -> np.ndarray:
    return check_counts(numbers, LARGEST_INT32).astype(np.int64)


# The settings


def _translate_control(control: RValue) -> Control:
    settings: dict[str, Any] = {}
    for name in CONTROL_NAMES:
        values = control[name].numbers()
        if name == "cp":
            settings[name] = float(values[0])
        elif name == "xval" and len(values) > 1:  # a fold for each row
            settings[name] = len(np.unique(values))
        else:
            settings[name] = int(values[0])
    if settings["xval"] == 1:
        settings["xval"] = 0
    return rpart_control(**settings)


def _describe(fit: RValue, method_name: str, encoder: Encoder, control: Control) -> Description:
    method = as_method(method_name)
    arguments, forgotten = _translate_arguments(fit)
    ylevels = None
    is_ordered = None
    loss = None
    if method_name == "class":
        ylevels = pd.Index(read_levels(fit.attribute("ylevels")))
        is_ordered = fit["terms"].attribute("dataClasses").texts()[0] == "ordered"
        loss, arguments["parms"] = _translate_class_parms(fit, len(ylevels))
    elif method_name != "anova":
        arguments["parms"] = _translate_rate_parms(fit["parms"])
    return Description(
        encoder=encoder,
        control=control,
        method_name=method_name,
        method=method,
        is_relative=method.relative,
        is_survival=method_name == "exp",
        style=_STYLES[method_name](),
        formats={},
        ylevels=ylevels,
        is_ordered=is_ordered,
        loss=loss,
        span=None,
        deleted=fit.get("na.action").length,
        arguments=arguments,
        forgotten=forgotten,
    )


def _translate_arguments(fit: RValue) -> tuple[dict[str, Any], tuple[str, ...]]:
    """Return the arguments of R's call that can be kept, and the names of those that cannot."""
    call = fit.get("call")
    arguments = {}
    if call.get("weights").type == "SYM":
        arguments["weights"] = call["weights"].symbol()
    if "omit" in fit.get("na.action").classes and "na.rpart" not in fit["na.action"].classes:
        arguments["na_action"] = "na.omit"
    given = [name for name in ("weights", "subset", "cost") if not call.get(name).is_null]
    return arguments, tuple(name for name in given if name not in arguments)


def _translate_class_parms(fit: RValue, n_classes: int) -> tuple[np.ndarray, dict[str, Any]]:
    """Return the loss matrix, and the parms that differ from their defaults.

    R records the default priors too. Those are left out, so that other rows bring their own.
    """
    given = fit["parms"]
    prior = given["prior"].numbers()
    n_used = len(prior)  # R leaves out the classes after the last that has any row.
    require(n_used <= n_classes <= MOST_CLASSES, "the priors do not fit the classes")
    default_loss = 1 - np.eye(n_classes)
    loss = default_loss.copy()
    loss[:n_used, :n_used] = given["loss"].matrix()
    counts = fit["frame"]["yval2"].matrix()[0, 1 : 1 + n_used]

    parms: dict[str, Any] = {"split": _choice(given["split"].numbers()[0], "gini", "information")}
    if not np.allclose(prior * counts.sum(), counts, rtol=_ROUNDING, atol=0):
        parms["prior"] = np.pad(prior, (0, n_classes - n_used))
    if not np.array_equal(loss, default_loss):
        parms["loss"] = loss
    return loss, parms


def _translate_rate_parms(parms: RValue) -> dict[str, Any]:
    given = dict(zip(parms.attribute("names").texts(), parms.numbers().tolist()))
    return {"method": _choice(given["method"], "deviance", "sqrt"), "shrink": given["shrink"]}


def _choice(number: float, *choices: str) -> str:
    """Return the choice that R records by its number, from 1."""
    require(number in range(1, len(choices) + 1), "an option is unknown")
    return choices[int(number) - 1]


# The nodes


def _translate_nodes(frame: RValue, control: Control) -> np.ndarray:
    """Return the nodes. Of their links, only `left` and `right` are filled in."""
    numbers = _read_node_numbers(frame)
    nodes = np.zeros(len(numbers), NODE)
    nodes["number"] = numbers
    for name in ("n", "ncompete", "nsurrogate"):
        nodes[name] = _counts(frame[name].numbers())
    nodes["weight"] = frame["wt"].numbers()
    risks = frame["dev"].numbers()
    is_rounded_zero = (risks < 0) & (risks > -_ROUNDING * nodes["weight"])
    nodes["risk"] = np.where(is_rounded_zero, 0, risks)
    # Complexities are shares of the root's risk. Where that is 0, R's are NaN.
    nodes["complexity"] = frame["complexity"].numbers() if risks[0] else control.cp

    places = {number: place for place, number in enumerate(numbers.tolist())}
    nodes["left"] = [places.get(2 * number, NONE) for number in numbers.tolist()]
    nodes["right"] = [places.get(2 * number + 1, NONE) for number in numbers.tolist()]
    nodes["fallback"] = _majority_sides(nodes) if control.usesurrogate == 2 else STAY
    nodes["reason"] = _infer_reasons(nodes, control)
    return nodes


def _read_node_numbers(frame: RValue) -> np.ndarray:
    names = frame.attribute("row.names")
    numbers = np.array(names.texts(), float) if names.type == "STR" else names.numbers()
    if len(numbers) == 2 and np.isnan(numbers[0]):  # R's short form of 1, 2, ..., n
        numbers = np.arange(1.0, frame["n"].length + 1)
    numbers = _counts(numbers)
    # In preorder the numbers' binary digits, which spell each node's path, are in order as text.
    paths = [bin(number) for number in numbers.tolist()]
    is_in_order = paths[0] == bin(1) and paths == sorted(set(paths))
    has_family = np.isin(numbers[1:] // 2, numbers) & np.isin(numbers[1:] ^ 1, numbers)
    require(is_in_order and has_family.all(), "a node is out of order, or lacks its parent")
    return numbers


def _majority_sides(nodes: np.ndarray) -> np.ndarray:
    """Return the side of the child with more rows, or STAY for a tie or a leaf.

    That is the rule of R's `predict`, whatever the weights. A tree grown here goes by weight.
    """
    n_left = nodes["n"][nodes["left"]]
    n_right = nodes["n"][nodes["right"]]
    return np.select([n_left > n_right, n_right > n_left], [LEFT, RIGHT], STAY)


def _infer_reasons(nodes: np.ndarray, control: Control) -> np.ndarray:
    """Say why each leaf was not split. R keeps no record, so any other cause passes for cp."""
    conditions = {
        Reason.SPLIT: nodes["left"] != NONE,
        Reason.PURE: nodes["risk"] == 0,
        Reason.TOO_FEW_ROWS: nodes["n"] < control.minsplit,
        Reason.AT_MAXDEPTH: nodes["number"] >= 2**control.maxdepth,
    }
    return np.select(list(conditions.values()), list(conditions), Reason.BELOW_CP)


def _translate_labels(frame: RValue, description: Description) -> np.ndarray:
    """Return the labels, as (nodes, values). R lays them out as our built-in methods do."""
    if description.method_name == "anova":
        labels = frame["yval"].numbers()[:, np.newaxis]
    else:
        labels = frame["yval2"].matrix()
    require(np.isfinite(labels).all(), "a label is not finite")
    if description.ylevels is None:
        require(labels.shape[1] <= 2, "the labels do not fit the method")
        return labels

    # Each class that R left out gets a count and a probability of 0.
    n_used = (labels.shape[1] - 2) // 2
    n_unused = len(description.ylevels) - n_used
    places = np.repeat([1 + n_used, 1 + 2 * n_used], n_unused)
    return np.insert(labels, places, 0.0, axis=1)


# The splits


def _read_split_table(table: RValue) -> tuple[list[str], dict[str, np.ndarray]]:
    """Return the name of each split's predictor, and the table's columns. A lone root has none."""
    if not table.length:
        return [], defaultdict(lambda: np.empty(0))
    return table.dimnames(0), table.columns()


def _translate_splits(
    columns: dict[str, np.ndarray],
    predictors: Sequence[int],
    csplit: RValue,
    variables: Sequence[Variable],
) -> tuple[np.ndarray, np.ndarray]:
    """Return a tree's `splits` and `levels`. `predictors` has the place of each split's."""
    splits = np.zeros(len(predictors), SPLIT)
    splits["var"] = predictors
    splits["count"] = _counts(columns["count"])
    splits["improve"] = columns["improve"]
    splits["adj"] = columns["adj"]
    directions = csplit.matrix() if csplit.length else np.empty((0, 0))
    levels: list[int] = []
    for split, ncat, index in zip(splits, columns["ncat"], columns["index"], strict=True):
        variable = variables[split["var"]]
        if not variable.has_levels:
            require(ncat in (-1, 1), "a split does not fit its predictor")
            is_in_days = variable.kind == "date" and variable.is_daily
            split["cut"] = index * SECONDS_PER_DAY if is_in_days else index
            split["low_side"] = LEFT if ncat < 0 else RIGHT
            continue

        is_in_range = 1 <= index <= len(directions) and ncat <= directions.shape[1]
        require(is_in_range and ncat == len(variable.levels), "a split does not fit its predictor")
        by_level = directions[int(index) - 1, : int(ncat)]
        is_known = np.isin(by_level, (_GOES_LEFT, _IS_ABSENT, _GOES_RIGHT))
        require(is_known.all(), "a level goes to no side")
        sides = np.where(by_level == _GOES_LEFT, LEFT, RIGHT)
        if variable.kind == "ordered":
            changes = np.flatnonzero(np.diff(by_level))
            is_cut = len(changes) == 1 and _IS_ABSENT not in by_level
            require(is_cut, "a split breaks its factor's order")
            split["cut"] = changes[0] + 0.5
            split["low_side"] = sides[0]
        else:
            codes = np.flatnonzero(by_level != _IS_ABSENT)
            split["level_count"] = len(codes)
            levels += (2 * codes + sides[codes]).tolist()
    return splits, np.array(levels, np.int32)


def _shorten_long_cuts(tree: Tree, variables: Sequence[Variable]) -> dict[int, Cut]:
    """Give R's 7 digits to each primary cut of over 12, such as a logarithm's, by node number.

    No rows show how far a cut may be rounded, so pictures and rules write any other in full.
    """
    parents = tree.nodes[tree.is_split]
    n_splits = 1 + parents["ncompete"] + parents["nsurrogate"]
    primaries = tree.splits.take(n_splits.cumsum() - n_splits, mode="clip")  # Checks come later.
    cuts = {}
    for number, (var, cut) in zip(parents["number"].tolist(), primaries[["var", "cut"]].tolist()):
        is_long = round_cut(cut, 12, is_time=False) != round_cut(cut, 15, is_time=False)
        if is_long and variables[var].kind == "number":
            cuts[number] = _CUT_AS_R_PRINTS_IT
    return cuts


# The cp table


def _translate_cp_table(cptable: RValue, tree: Tree) -> dict[str, np.ndarray]:
    table = cptable.columns()
    if not tree.nodes["risk"][0]:  # R has divided by it.
        table["CP"] = tree.nodes["complexity"]
        table["rel error"] = np.ones(1)
    if table["nsplit"][-1] > np.count_nonzero(tree.is_split):
        return _table_of_snipped_tree(table, tree)
    return table


def _table_of_snipped_tree(old: dict[str, np.ndarray], tree: Tree) -> dict[str, np.ndarray]:
    """Make the cp table anew, since R's `snip.rpart` leaves that of the whole tree.

    As after our `snip_rpart`, `xerror` is missing for a subtree that was never cross-validated.
    """
    risks = tree.nodes["risk"]
    parents = tree.nodes[tree.is_split]
    parents = parents[np.argsort(-parents["complexity"])]
    drops = parents["risk"] - risks[parents["left"]] - risks[parents["right"]]
    cps = np.unique(np.append(parents["complexity"], old["CP"][-1]))[::-1]
    nsplit = np.searchsorted(-parents["complexity"], -cps)
    total_drops = np.append(0, drops.cumsum())[nsplit]
    table = {"CP": cps, "nsplit": nsplit, "rel error": 1 - total_drops / risks[0]}

    n_rows = len(cps)
    is_same = np.isclose(old["rel error"][:n_rows], table["rel error"], rtol=_ROUNDING, atol=0)
    is_validated = is_same & (old["nsplit"][:n_rows] == nsplit)
    for name in old.keys() & {"xerror", "xstd"}:
        table[name] = np.where(is_validated, old[name][:n_rows], np.nan)
    return table
