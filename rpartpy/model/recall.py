"""Finding a fit's training rows again, for the verbs that need them."""

from typing import Any

import numpy as np

from ..base.checks import brief
from ..fit.inputs import TrainingRows, read_inputs
from ..fit.threads import user_code_lock
from ..formula.design import rebuild_design
from ..formula.frames import as_frame
from ..methods.binding import risk_of
from .fit import Fit


def training_rows(fit: Fit, verb: str, data: Any, **arguments: Any) -> TrainingRows:
    """Those in memory, or those of `data` once they are shown to be the same."""
    if data is None:
        if arguments:
            raise TypeError(f"{verb} takes {brief(list(arguments))} only along with data=")
        return fit.rows_in_memory(verb, "pass data=")
    description, frame = fit.description, as_frame(data, "data")
    arguments = {**description.arguments, "method": description.method, **arguments}
    if arguments["method"] is None:
        raise ValueError(f"{verb} needs the user's method, which is not saved: pass method=")
    inputs = read_inputs(
        rebuild_design(description.encoder, frame), frame, {}, **arguments
    ).usable()
    with user_code_lock(inputs.method):
        training = inputs.train()
        bound = training.bound
        risk = risk_of(bound.evaluator(), np.arange(len(inputs.rows)), bound.parms)
    found = np.array([len(inputs.rows), bound.weights.sum(), risk])
    expected = [fit.tree.nodes[name][0].item() for name in ("n", "weight", "risk")]
    if not np.allclose(found, expected, 1e-8, 0):
        raise ValueError(
            "data must be that of the fit, along with any weights= and subset=: its rows, "
            f"weight and deviance were {brief(expected)}; got {brief(found)}"
        )
    return training
