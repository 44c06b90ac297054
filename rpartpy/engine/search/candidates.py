"""The splits that a search of a level finds."""

from typing import Annotated

import numpy as np

from ..._jit.structs import Struct
from ..tree import SPLIT


class Candidates(Struct):
    """A split for each open node and each predictor that it may use.

    A search finds `var` filled in, and `improve` 0, which means that there is no split. A factor's
    split also has `first_level`: the place in `pool` that is set aside for its levels.
    """

    splits: Annotated[np.ndarray, SPLIT, 2]
    pool: Annotated[np.ndarray, np.int32, 1]
