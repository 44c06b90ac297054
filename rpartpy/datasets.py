"""The public data sets that ship with the package."""

import json
from importlib.resources import files

import pandas as pd

_FOLDER = "rpartpy_datasets"  # where the repository's `datasets/` is installed


def load(name: str) -> pd.DataFrame:
    """Read one of the bundled data sets, with R's column names and factor levels.

    Parameters
    ----------
    name : str
        One of the following, by source and licence.

        - R package rpart (GPL-2 or GPL-3): "kyphosis", "stagec", "car.test.frame",
          "cu.summary", "car90", "solder.balance".
        - R package datasets (GPL-2 or GPL-3): "iris", "airquality".
        - R package MASS (GPL-2 or GPL-3): "lowbwt" (Hosmer and Lemeshow), "housing" (Madsen).
        - R package survival (LGPL-2 or later): "lung", "rotterdam", "gbsg", "nwtco", "flchain",
          "heart", "cgd".
        - Chiaretti et al., Bioconductor package ALL (Artistic-2.0): "Bcell".

    Returns
    -------
    pandas.DataFrame
        A new frame, whose factors are categoricals.

    Examples
    --------
    >>> load("iris").shape
    (150, 5)
    """
    folder = files(_FOLDER)
    # For each data set, the levels of its factors, in R's order.
    catalogue = json.loads((folder / "factors.json").read_text(encoding="utf-8"))
    if not isinstance(name, str) or name not in catalogue:
        raise ValueError(f"name must be one of {', '.join(sorted(catalogue))}; got {name!r}")
    factors = {
        column: pd.CategoricalDtype(factor["levels"], factor["ordered"])
        for column, factor in catalogue[name].items()
    }
    # The file may be compressed, and then has a further suffix.
    path = next(file for file in folder.iterdir() if file.name.startswith(f"{name}.csv"))
    frame = pd.read_csv(str(path), dtype=factors, keep_default_na=False, na_values=[""])
    # read_csv leaves one block a column; a copy joins them, which makes wide frames fast.
    return frame.copy()
