"""Leaving out of a saved model whatever would tell of rows that it does not describe."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..engine.tree import Tree
from ..methods.classes import by_class
from ..model.description import Description


def without_secrets(description: Description, trees: Sequence[Tree]) -> Description:
    """The description as it may be saved."""
    mentioned = np.bincount(np.concatenate([tree.splits["var"] for tree in trees]))
    encoder = description.encoder.for_saving(set(np.flatnonzero(mentioned).tolist()))
    description = _without_arguments(replace(description, encoder=encoder))
    return _without_excluded_classes(description, trees)


def _without_arguments(description: Description) -> Description:
    is_built_in = description.method is not None and description.method.is_built_in

    def is_secret(name: str, value: Any) -> bool:
        if name == "parms":  # A user's may hold anything, rows included.
            return value is not None and not is_built_in
        # A subset's text may name the very levels that it excludes, or the rows by their ids.
        is_quoting = name == "weights" and any(mark in str(value) for mark in "'\"")
        return name == "subset" or is_quoting or callable(value)

    arguments = description.arguments
    dropped = tuple(name for name, value in arguments.items() if is_secret(name, value))
    return replace(
        description,
        arguments={name: value for name, value in arguments.items() if name not in dropped},
        forgotten=description.forgotten + dropped,
    )


def _without_excluded_classes(description: Description, trees: Sequence[Tree]) -> Description:
    """A class that only excluded rows have keeps its place, and loses its name."""
    classes = description.ylevels
    if classes is None or not description.excluded_classes:
        return description
    predicted = np.concatenate([tree.labels[:, 0] for tree in trees]) - 1
    names = classes.tolist()
    for count, place in enumerate(np.setdiff1d(description.excluded_classes, predicted), 1):
        names[int(place)] = f"<class {count} not in the fit>"
    parms = description.arguments.get("parms")
    if isinstance(parms, Mapping):  # These may be labelled by class.
        parms = dict(parms)
        for key, dimensions in (("prior", 1), ("loss", 2)):
            if parms.get(key) is not None:
                parms[key] = by_class(key, parms[key], classes, dimensions)
    return replace(
        description,
        ylevels=pd.Index(names, tupleize_cols=False),
        arguments={**description.arguments, "parms": parms} if parms else description.arguments,
    )
