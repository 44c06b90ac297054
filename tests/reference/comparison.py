"""Comparing a fit with what R returned for it."""

import numpy as np


def with_holes(data):
    """Two cells in seven blanked, so that predicting needs surrogates."""
    rows, columns = np.indices(data.shape)
    return data.mask((rows + 2 * columns) % 7 < 2)


def _spelled_splits(fit, data):
    """The splits, with a factor's spelt as L, R or - for each level."""

    def spell(split):
        levels = data[split.var].cat.categories if split.ncat > 1 else ()
        return "".join(
            "L" if at in split.left else "R" if at in split.right else "-" for at in levels
        )

    return fit.splits.assign(levels=list(map(spell, fit.splits.itertuples())))


PARTS = {
    "frame": lambda fit, data: fit.frame.reset_index(),
    "where": lambda fit, data: fit.where,
    "cptable": lambda fit, data: fit.cptable,
    "xval": lambda fit, data: fit.cptable,
    "splits": _spelled_splits,
    "importance": lambda fit, data: fit.variable_importance,
    "predict": lambda fit, data: fit.predict(with_holes(data), type="node"),
    "prob": lambda fit, data: fit.predict(data.head(10), type="prob"),
    "print": lambda fit, data: str(fit).splitlines(),
}


def assert_agrees(got, wanted, label):
    if isinstance(wanted, dict):
        for key, values in wanted.items():
            assert_agrees(got[key], values, f"{label}[{key}]")
        return
    got, wanted = np.atleast_1d(got), np.atleast_1d(wanted)
    assert got.shape == wanted.shape, label
    if wanted.dtype.kind == "U":
        assert [text.rstrip() for text in got] == [text.rstrip() for text in wanted], label
    else:
        np.testing.assert_allclose(
            got.astype(float), wanted.astype(float), 1e-6, 1e-8, err_msg=label
        )
