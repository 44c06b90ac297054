"""Finding a fit's training rows again, for the verbs that need them.

A saved model holds no rows, but it holds checksums of its predictors, groups and folds. With its
nodes' sizes and risks, they show whether the data offered is the data that it was grown on.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from ..base.checks import brief
from ..fit.arguments import read_generator
from ..fit.calls import Call, read_call
from ..fit.inputs import TrainingRows
from ..fit.threads import user_code_lock
from ..formula.frames import as_frame
from .fit import Fit
from .reestimation import estimate_nodes, scope_for, with_classes_of, with_method

ARGUMENTS = ("weights", "subset", "na_action", "groups", "counts", "method", "parms", "cost")
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def training_rows(fit: Fit, verb: str, data: Any, **arguments: Any) -> TrainingRows:
    """Those in memory, or those of `data` once they are shown to be the same.

    They come with the fit's folds and groups only where those are known.
    """
    for name in arguments.keys() - ARGUMENTS:
        raise TypeError(f"{verb} takes only {', '.join(ARGUMENTS)} beside data=; got {name!r}")
    if data is None:
        if arguments:
            raise TypeError(f"{verb} takes {brief(list(arguments))} only along with data=")
        return fit.rows_in_memory(verb, "pass data=")
    description, known = fit.description, checksums_of(fit)
    kept = {name: each for name, each in description.arguments.items() if name in ARGUMENTS}
    arguments = with_method(description, verb, kept | arguments)
    xval = description.arguments.get("xval", 0)
    frame = as_frame(data, "data")
    scope = scope_for(fit, frame, arguments, {})
    call = read_call(
        description.encoder, frame, scope, **arguments, folds={"xval": xval}, is_training=True
    )
    call = call._replace(inputs=with_classes_of(description, call.inputs).usable())
    with user_code_lock(call.inputs.method):
        training = call.inputs.train()
        difference = _difference(fit, training, known)
    if difference:
        lacking = [
            f"{name}="
            for name in description.forgotten
            if name in ARGUMENTS and name not in arguments
        ]
        advice = f" The fit also had {' and '.join(lacking)}, which you must pass again." * bool(
            lacking
        )
        raise ValueError(f"data must be that of the fit; got {difference}.{advice}")
    hashes = _hash_rows(training.x)
    if "groups" in known and (
        training.groups is None or _checksum(hashes, training.groups) != known["groups"]
    ):
        training = replace(training, groups=_if_in_order(fit, training, "groups"))
    return replace(training, folds=_find_folds(fit, call, training, hashes, known))


def checksums_of(fit: Fit) -> dict[str, int]:
    """Of the training rows' predictors, and of their groups and folds if they had any."""
    if fit.training is None:
        return dict(fit.remembered.checksums)
    hashes = _hash_rows(fit.training.x)
    labels = {"predictors": 0, "groups": fit.training.groups, "folds": fit.training.folds}
    return {name: _checksum(hashes, each) for name, each in labels.items() if each is not None}


def _hash_rows(x: np.ndarray) -> np.ndarray:
    hashes = np.zeros(x.shape[1], np.uint64)
    for values in x:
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


def _difference(fit: Fit, training: TrainingRows, known: dict[str, int]) -> str:
    """How these rows differ from the fit's; nothing if they do not."""
    theirs, ours = estimate_nodes(fit.tree, training).nodes, fit.tree.nodes
    for name, words in (("n", "rows"), ("weight", "weight"), ("risk", "deviance")):
        for at in np.flatnonzero(abs(theirs[name] - ours[name]) > 1e-8 * ours[name].max())[:1]:
            found = f"{theirs[name][at]:.9g} for the {words} of node {ours['number'][at]}"
            return f"{found}, where the fit had {ours[name][at]:.9g}"
    checksum = _checksum(_hash_rows(training.x), 0)
    return "other values of the predictors" * (checksum != known.get("predictors", checksum))


def _if_in_order(fit: Fit, training: TrainingRows, name: str) -> np.ndarray | None:
    """The groups or the folds in memory, if these rows are in the fit's order."""
    if fit.training is None or not np.array_equal(fit.training.x, training.x, equal_nan=True):
        return None
    return getattr(fit.training, name)


def _find_folds(
    fit: Fit, call: Call, training: TrainingRows, hashes: np.ndarray, known: dict[str, int]
) -> np.ndarray | None:
    """Those in memory, or those that the fit's own column or seed gives again."""
    folds = _if_in_order(fit, training, "folds")
    if folds is not None or "folds" not in known:
        return folds
    generator = read_generator(fit.description.arguments.get("random_state", 0))
    folds = call.inputs.draw_folds("xval", call.folds["xval"], generator)
    return folds if folds is not None and _checksum(hashes, folds) == known["folds"] else None
