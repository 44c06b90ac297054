"""Finding a fit's training rows again, for the verbs that need them.

A saved model holds no rows, but it holds checksums of them, and of their groups and folds. With its
nodes' sizes, risks and labels, they show whether the data offered is the data that it was grown on.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..base.checks import brief
from ..columns.frames import as_frame
from ..fit.arguments import names_a_column, read_generator
from ..fit.inputs import DATA_ARGUMENTS, FitCall, TrainingRows, check_data_arguments, read_call
from ..fit.threads import user_code_lock
from ..methods.binding import BoundMethod
from .fit import Fit
from .reestimation import estimate_nodes, scope_for, with_classes_of, with_method

_MIXER = np.uint64(0x9E3779B97F4A7C15)


def training_rows(
    fit: Fit, verb: str, data: Any, namespace: Mapping[str, Any] | None = None, /, **arguments: Any
) -> TrainingRows:
    """Those in memory, or those of `data` once they are shown to be the same.

    They come with the fit's folds and groups only where those are known. `namespace` holds the
    caller's variables, which `subset` and `weights` may name.
    """
    check_data_arguments(verb, arguments)
    if data is None:
        if arguments:
            raise TypeError(f"{verb} takes {brief(list(arguments))} only along with data=")
        return fit.rows_in_memory(verb, "pass data=")
    description, known, frame = fit.description, checksums_of(fit), as_frame(data, "data")
    kept = {name: each for name, each in description.arguments.items() if name in DATA_ARGUMENTS}
    xval = description.arguments.get("xval", 0)
    # Only new folds need the columns of groups and folds, and `xpred` asks if they are lost.
    xval = xval if names_a_column(xval, frame) or isinstance(xval, int) else 0
    if not names_a_column(kept.get("groups"), frame):
        kept.pop("groups", None)
    arguments = with_method(description, verb, kept | arguments)
    scope = scope_for(fit, frame, arguments, namespace or {})
    call = read_call(
        description.encoder, frame, scope, **arguments, folds={"xval": xval}, is_training=True
    )
    call = call._replace(inputs=with_classes_of(description, call.inputs).usable())
    with user_code_lock(call.inputs.method):
        training = call.inputs.train()
        hashes = _hash_predictors(fit, training)
        difference = _difference(fit, training, _checksums(hashes, training), known)
    if difference:
        lacking = [
            f"{name}="
            for name in description.forgotten
            if name in DATA_ARGUMENTS and name not in (*arguments, "groups")
        ]
        advice = f" The fit also had {' and '.join(lacking)}, which you must pass again."
        raise ValueError(
            f"data must be that of the fit; got {difference}.{advice if lacking else ''}"
        )
    if "groups" in known and (
        training.groups is None or _checksum(hashes, training.groups) != known["groups"]
    ):
        training = replace(training, groups=_if_in_order(fit, training, "groups"))
    return replace(training, folds=_find_folds(fit, call, training, hashes, known))


def checksums_of(fit: Fit) -> dict[str, int]:
    """Of the training rows' predictors, responses and weights, and of any groups and folds."""
    if fit.training is None:
        return dict(fit.remembered.checksums)
    return _checksums(_hash_predictors(fit, fit.training), fit.training)


def _checksums(hashes: np.ndarray, training: TrainingRows) -> dict[str, int]:
    labels = {
        "predictors": 0,
        "response": _hash_rows(_response_columns(training.bound), len(hashes)),
        "weights": _hash_rows([training.bound.weights], len(hashes)),
        "groups": training.groups,
        "folds": training.folds,
    }
    return {name: _checksum(hashes, each) for name, each in labels.items() if each is not None}


def _response_columns(bound: BoundMethod) -> Iterable[np.ndarray]:
    """As near to the data's as is kept. A user's `init` may return objects, which are left out."""
    y = next(each for each in (bound.survival, bound.class_numbers, bound.y) if each is not None)
    y = y.codes if isinstance(y, pd.Categorical) else np.asarray(y)
    return y.reshape(len(y), -1).T if y.dtype.kind in "fiub" else ()


def _hash_predictors(fit: Fit, training: TrainingRows) -> np.ndarray:
    """Levels count by their order alone, since a saved model may have withheld their names."""
    columns = (
        _ranks(values) if variable.levels else values
        for values, variable in zip(training.x, fit.description.encoder.variables)
    )
    return _hash_rows(columns, training.x.shape[1])


def _ranks(codes: np.ndarray) -> np.ndarray:
    """Each level's place among those that occur, from 1. A missing one gets 0."""
    places = np.fmax(codes + 1, 0).astype(np.intp)
    occurs = np.bincount(places) > 0
    occurs[0] = False
    return occurs.cumsum()[places]


def _hash_rows(columns: Iterable[np.ndarray], count: int) -> np.ndarray:
    hashes = np.zeros(count, np.uint64)
    for values in columns:
        # Single precision, so that a last bit lost in a file or a logarithm does not count.
        with np.errstate(over="ignore"):
            values = np.where(np.isnan(values), np.nan, values + 0.0).astype(np.float32)
        hashes = _mix(hashes + values.view(np.uint32))
    return hashes


def _mix(hashes: np.ndarray) -> np.ndarray:
    hashes = hashes * _MIXER
    return hashes ^ (hashes >> np.uint64(29))


def _checksum(hashes: np.ndarray, labels: Any) -> int:
    """Of the rows, each with its label, in any order. It is too short to give a row away."""
    return int(_mix(hashes + np.asarray(labels, np.uint64)).sum() >> np.uint64(32))


def _difference(
    fit: Fit, training: TrainingRows, found: Mapping[str, int], known: Mapping[str, int]
) -> str:
    """How these rows differ from the fit's; nothing if they do not."""
    tree, nodes = estimate_nodes(fit.tree, training), fit.tree.nodes
    figures = {
        words: (tree.nodes[name], nodes[name], nodes[name].max())
        for name, words in (("n", "rows"), ("weight", "weight"), ("risk", "deviance"))
    }
    # A lone root's mean may be 0 but for rounding, and so the response's spread sets a floor.
    labels, spread = fit.tree.labels[:, 0], np.sqrt(nodes["risk"][0] / nodes["weight"][0])
    figures["label"] = tree.labels[:, 0], labels, abs(labels).max() + spread
    for words, (theirs, ours, scale) in figures.items():
        for at in np.flatnonzero(abs(theirs - ours) > 1e-8 * scale)[:1]:
            got = f"{theirs[at]:.9g} for the {words} of node {nodes['number'][at]}"
            return f"{got}, where the fit had {ours[at]:.9g}"
    for name in ("predictors", "response", "weights"):
        if found[name] != known.get(name, found[name]):
            return f"other values of the {name}"
    return ""


def _if_in_order(fit: Fit, training: TrainingRows, name: str) -> np.ndarray | None:
    """The groups or the folds in memory, if these rows are in the fit's order."""
    if fit.training is None or not np.array_equal(fit.training.x, training.x, equal_nan=True):
        return None
    return getattr(fit.training, name)


def _find_folds(
    fit: Fit, call: FitCall, training: TrainingRows, hashes: np.ndarray, known: dict[str, int]
) -> np.ndarray | None:
    """Those in memory, or those that the fit's own column or seed gives again."""
    folds = _if_in_order(fit, training, "folds")
    if folds is not None or "folds" not in known:
        return folds
    generator = read_generator(fit.description.arguments.get("random_state", 0))
    folds = call.inputs.draw_folds("xval", call.folds["xval"], generator)
    return folds if folds is not None and _checksum(hashes, folds) == known["folds"] else None
