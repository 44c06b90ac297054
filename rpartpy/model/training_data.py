"""Finding a fit's training rows again, for the verbs that need them.

A saved model holds no rows, but it holds checksums of them, and of their groups and folds. With its
nodes' sizes, risks and labels, they show whether the data offered is the data that it was grown on.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..base.checks import brief
from ..columns.frames import as_frame
from ..fit.arguments import names_a_column, read_generator
from ..fit.inputs import DATA_ARGUMENTS, FitCall, TrainingRows, check_data_arguments, read_call
from ..fit.threads import user_code_lock
from ..methods.bound import BoundMethod
from .reestimation import estimate_nodes, namespace_for, with_classes_of, with_method
from .single_tree import Fit

_MIXER = np.uint64(0x9E3779B97F4A7C15)
_WHY_NO_DATA_MAY_MATCH = (
    " One tree of a bag was grown on a sample, and R's fit may have placed rows with missing values"
    " otherwise than predict does. For such a tree, use fit.reestimate(data) in place of the fit."
)


def training_rows(
    fit: Fit, verb: str, data: Any, namespace: Mapping[str, Any] | None = None, /, **arguments: Any
) -> TrainingRows:
    """Return the fit's rows: those in memory, or those of `data` if they prove to be the same.

    They come with the fit's folds and groups only where those are known. `verb` is the function
    that the user called. `arguments` are those of the fit that the user has given again, and
    `namespace` holds the user's variables, which `subset` and `weights` may name.
    """
    return find_training_rows(fit, verb, OfferedData(data, namespace or {}, arguments))


class OfferedData(NamedTuple):
    """What a user passed so that a fit's rows can be found: see `training_rows`."""

    data: Any
    namespace: Mapping[str, Any]
    arguments: dict[str, Any]


def find_training_rows(
    fit: Fit, verb: str, offered: OfferedData, grew_on_sample: bool = False
) -> TrainingRows:
    """As `training_rows`. A tree that `grew_on_sample` of them is checked only by checksums."""
    data, namespace, arguments = offered
    check_data_arguments(verb, arguments)
    if data is None:
        if arguments:
            raise TypeError(f"{verb} takes {brief(list(arguments))} only along with data=")
        return fit.rows_in_memory(verb, "pass data=")

    frame = as_frame(data, "data")
    arguments = with_method(fit.description, verb, _kept_arguments(fit, frame) | arguments)
    known = checksums_of(fit)
    advice = _advice_on_lost_arguments(fit, arguments)
    if advice and grew_on_sample and not known:
        # A bag from before format 4 has no checksums, so nothing below would notice the lack.
        raise ValueError(f"{verb} cannot find the fit's rows from data= alone.{advice}")
    call = _repeat_call(fit, frame, arguments, namespace)
    with user_code_lock(call.inputs.method):
        training = call.inputs.train()
        hashes = _hash_predictors(fit, training)
        difference = "" if grew_on_sample else _difference_in_nodes(fit, training)
    difference = difference or _difference_in_checksums(_checksums(hashes, training), known)
    if difference:
        if not known:  # The tree is one of a bag, or from R, or of format 1.
            advice += _WHY_NO_DATA_MAY_MATCH
        raise ValueError(f"data must be that of the fit; got {difference}.{advice}")

    groups = training.groups
    if "groups" in known and (groups is None or _checksum(hashes, groups) != known["groups"]):
        in_memory = _rows_in_same_order(fit, training)
        groups = None if in_memory is None else in_memory.groups
    return replace(training, groups=groups, folds=_find_folds(fit, call, training, hashes, known))


def _kept_arguments(fit: Fit, frame: pd.DataFrame) -> dict[str, Any]:
    """Return the fit's arguments that say how to read its data.

    A column of groups may be absent, since only new folds need it, and `xpred` then asks for it.
    """
    arguments = fit.description.arguments
    kept = {name: value for name, value in arguments.items() if name in DATA_ARGUMENTS}
    if not names_a_column(kept.get("groups"), frame):
        kept.pop("groups", None)
    return kept


def _repeat_call(
    fit: Fit, frame: pd.DataFrame, arguments: dict[str, Any], namespace: Mapping[str, Any]
) -> FitCall:
    """Read `frame` as the fit read its data, with the fit's own encoder and classes."""
    description = fit.description
    xval = description.arguments.get("xval", 0)
    if not isinstance(xval, int) and not names_a_column(xval, frame):
        xval = 0  # The column of folds may be absent too.
    scope = namespace_for(fit, frame, arguments, namespace)
    call = read_call(
        description.encoder, frame, scope, **arguments, folds={"xval": xval}, is_training=True
    )
    return call._replace(inputs=with_classes_of(description, call.inputs).usable())


def _advice_on_lost_arguments(fit: Fit, given: Mapping[str, Any]) -> str:
    """Name the arguments that the fit had and did not keep, and that were not given again."""
    lacking = [
        f"{name}="
        for name in fit.description.forgotten
        if name in DATA_ARGUMENTS and name not in given and name != "groups"
    ]
    if not lacking:
        return ""
    return f" The fit also had {' and '.join(lacking)}, which you must pass again."


def _difference_in_nodes(fit: Fit, training: TrainingRows) -> str:
    """Describe the first size, risk or label that differs on these rows; "" if there is none."""
    found = estimate_nodes(fit.tree, training)
    nodes = fit.tree.nodes
    labels = fit.tree.labels[:, 0]
    # A lone root's mean may be 0 but for rounding, and so the response's spread sets a floor.
    label_scale = abs(labels).max() + np.sqrt(abs(nodes["risk"][0]) / nodes["weight"][0])
    comparisons = [
        ("rows", found.nodes["n"], nodes["n"], nodes["n"].max()),
        ("weight", found.nodes["weight"], nodes["weight"], nodes["weight"].max()),
        ("deviance", found.nodes["risk"], nodes["risk"], abs(nodes["risk"]).max()),
        ("label", found.labels[:, 0], labels, label_scale),
    ]
    for quantity, new, old, scale in comparisons:
        differs = abs(new - old) > 1e-8 * scale
        if differs.any():
            place = differs.argmax()
            got = f"{new[place]:.9g} for the {quantity} of node {nodes['number'][place]}"
            return f"{got}, where the fit had {old[place]:.9g}"
    return ""


def _difference_in_checksums(found: Mapping[str, int], known: Mapping[str, int]) -> str:
    """Describe the first checksum that differs; "" if there is none. Format 1 knows none."""
    for name in ("predictors", "response", "weights"):
        if name in known and found[name] != known[name]:
            return f"other values of the {name}"
    return ""


def _rows_in_same_order(fit: Fit, training: TrainingRows) -> TrainingRows | None:
    """Return the fit's rows in memory, if it has them and they are in the order of `training`."""
    if fit.training is None or not np.array_equal(fit.training.x, training.x, equal_nan=True):
        return None
    return fit.training


def _find_folds(
    fit: Fit, call: FitCall, training: TrainingRows, hashes: np.ndarray, known: dict[str, int]
) -> np.ndarray | None:
    """Return the folds in memory, or those that the fit's column or seed gives again, or None."""
    in_memory = _rows_in_same_order(fit, training)
    if in_memory is not None and in_memory.folds is not None:
        return in_memory.folds
    if "folds" not in known:
        return None
    generator = read_generator(fit.description.arguments.get("random_state", 0))
    folds = call.inputs.draw_folds("xval", call.folds["xval"], generator)
    return folds if folds is not None and _checksum(hashes, folds) == known["folds"] else None


def checksums_of(fit: Fit) -> dict[str, int]:
    """Return checksums of a fit's predictors, response and weights, and of any groups and folds.

    Files hold them, so the arithmetic below is part of the format.
    """
    if fit.training is None:
        return dict(fit.remembered.checksums)
    return _checksums(_hash_predictors(fit, fit.training), fit.training)


def _checksums(hashes: np.ndarray, training: TrainingRows) -> dict[str, int]:
    """`hashes` has a hash of each row's predictors, which ties every other value to its row."""
    values = {
        "predictors": 0,
        "response": _hash_rows(_response_columns(training.bound), len(hashes)),
        "weights": _hash_rows([training.bound.weights], len(hashes)),
        "groups": training.groups,
        "folds": training.folds,
    }
    return {name: _checksum(hashes, each) for name, each in values.items() if each is not None}


def _checksum(hashes: np.ndarray, values: Any) -> int:
    """Sum up the rows, each with its value, in any order. 32 bits are too few to give one away."""
    return int(_mix(hashes + np.asarray(values, np.uint64)).sum() >> np.uint64(32))


def _response_columns(bound: BoundMethod) -> Iterable[np.ndarray]:
    """Return the response, in the form that is nearest to the data's of those that are kept."""
    y = next(each for each in (bound.survival, bound.class_numbers, bound.y) if each is not None)
    y = y.codes if isinstance(y, pd.Categorical) else np.asarray(y)
    if y.dtype.kind not in "fiub":  # A user's `init` may return objects.
        return ()
    return y.reshape(len(y), -1).T


def _hash_predictors(fit: Fit, training: TrainingRows) -> np.ndarray:
    """Hash each row. Levels count by their order, since a saved model may withhold their names."""
    columns = (
        _level_ranks(values) if variable.levels else values
        for values, variable in zip(training.x, fit.description.encoder.variables)
    )
    return _hash_rows(columns, training.x.shape[1])


def _level_ranks(codes: np.ndarray) -> np.ndarray:
    """Number each row's level, from 1, among the levels that occur. A missing one gets 0."""
    places = np.fmax(codes + 1, 0).astype(np.intp)
    occurs = np.bincount(places) > 0
    occurs[0] = False
    return occurs.cumsum()[places]


def _hash_rows(columns: Iterable[np.ndarray], n_rows: int) -> np.ndarray:
    """Return a uint64 for each row, which depends on its value in every column."""
    hashes = np.zeros(n_rows, np.uint64)
    for values in columns:
        # Every NaN gets the same bits, and adding 0.0 does that for -0.0 and 0.0.
        uniform = np.where(np.isnan(values), np.nan, values + 0.0)
        # Single precision, so that a last bit lost in a file or a logarithm does not count.
        with np.errstate(over="ignore"):
            bits = uniform.astype(np.float32).view(np.uint32)
        hashes = _mix(hashes + bits)
    return hashes


def _mix(hashes: np.ndarray) -> np.ndarray:
    """Scramble the bits, so that values that are close get hashes that are not."""
    hashes = hashes * _MIXER
    return hashes ^ (hashes >> np.uint64(29))
