"""A bag of trees: its predictions, for new rows and out of bag, and its importance."""

import operator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from ..base.checks import brief, one_of, whole_number
from ..base.types import Data
from ..columns.frames import Table, as_frame
from ..engine.complexity import tabulate
from ..model.description import Description
from ..model.importance import importance_by_predictor
from ..model.new_rows import MultiRouter, encode_new_rows, map_chunks
from ..model.prediction import PredictionType, label_rows, read_type, spread_over_data
from ..model.single_tree import Fit
from ..model.survival import CURVE_TYPES, Times, times_for_type
from .averages import NodeValues, part_for
from .averaging import add_trees
from .baseline import Baseline, predict_from_baseline
from .blocks import Trees
from .importance import Scores, credit_scores, permutation_scores
from .out_of_bag import OutOfBag

ImportanceKind = Literal["permutation", "rpart"]

# Each chunk of rows reads every tree from memory, so a bag's chunks are larger than a tree's.
_CELLS_PER_CHUNK = 1 << 19
_LEAST_ROWS_PER_CHUNK = 256


@dataclass(frozen=True, eq=False, repr=False)
class Ensemble:
    """Trees, and how to average them. `Bag` adds saving and drawing."""

    description: Description
    trees: Trees
    mtry: int
    shrinkage: float
    oob_error: float | None
    baseline: Baseline | None  # of survival
    out_of_bag: OutOfBag | None  # None once it has been saved or pickled
    saved_permutation: Scores | None = None

    def __len__(self) -> int:
        return len(self.trees)

    def tree_fit(self, index: int) -> Fit:
        """One tree as it was grown, with the labels of its own sample and no shrinkage."""
        if not hasattr(index, "__index__"):
            raise TypeError(f"a bag's index must be a whole number; got {brief(index)}")
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(f"a bag's index must be from 0 to {len(self) - 1}; got {index}")
        tree = self.trees[index]
        subtrees = tabulate(tree, self.description.control.cp)
        table = {"CP": subtrees.cp, "nsplit": subtrees.nsplit, "rel error": subtrees.rel_error}
        return Fit(self.description, tree, table, None)

    def predict(
        self,
        newdata: Data | None,
        type: PredictionType | None = None,
        *,
        times: Times | None = None,
        n_jobs: int | None = None,
    ) -> pd.Series | pd.DataFrame:
        """Average the trees' values. A class is the one of least loss under the mean probabilities.

        Parameters
        ----------
        newdata, type, times, n_jobs
            As for a tree. Type "node" gives a column for each tree.

        Returns
        -------
        Series or DataFrame
        """
        description, (chosen, asked) = self.description, self._read_type(type, times)
        if newdata is None:
            raise TypeError(
                "newdata must be given for a bag; got None. For the rows of the fit, use "
                "bag.oob_predict()."
            )
        table = Table(as_frame(newdata, "newdata"), "newdata")
        columns = encode_new_rows(description.encoder, self.trees, self._router.variables, table)
        if chosen == "node":
            step = _rows_per_chunk(len(columns))
            numbers = map_chunks(self._node_numbers, columns, table.length, step, len(self), n_jobs)
            return self._by_tree(numbers, table.frame.index)
        tables = self._values.tables(part_for(description, chosen))

        def average(x: np.ndarray) -> np.ndarray:
            totals = np.zeros((x.shape[1], tables[0].shape[1]))
            for router, block, values in zip(self._router.routers, self.trees.blocks, tables):
                add_trees(router, block.roots, x, values, totals)
            totals /= len(self)
            return self._finish(totals, chosen, asked)

        step = _rows_per_chunk(len(columns) + tables[0].shape[1])
        values = map_chunks(average, columns, table.length, step, len(self), n_jobs)
        return label_rows(description, values, chosen, table.frame.index, asked)

    def oob_predict(
        self, type: PredictionType | None = None, *, times: Times | None = None
    ) -> pd.Series | pd.DataFrame:
        """Predict each row of the fit from the trees that did not draw it.

        Parameters
        ----------
        type, times
            As for `predict`.

        Returns
        -------
        Series or DataFrame
            Indexed like the data. It is missing for a row that every tree drew, or that the fit
            left out; for type "node", wherever the column's tree drew the row.
        """
        description, (chosen, asked) = self.description, self._read_type(type, times)
        if self.out_of_bag is None:
            raise ValueError(
                "out-of-bag predictions are by training row, and a restored bag holds none: ask "
                "for them before saving it"
            )
        positions, index = (
            self.out_of_bag.training.bound.positions,
            self.out_of_bag.training.data_index,
        )
        if chosen == "node":
            numbers = np.full((len(index), len(self)), np.nan)
            numbers[positions] = self.out_of_bag.node_numbers()
            return self._by_tree(numbers, index)
        rows, means = self.out_of_bag.means(self._values.tables(part_for(description, chosen)))
        values = self._finish(means, chosen, asked)
        return spread_over_data(description, values, chosen, positions[rows], index, asked)

    @property
    def oob_prediction(self) -> pd.Series | pd.DataFrame:
        """Each row's class, value or named values, from the trees that did not draw it."""
        point_type: Any = self.description.point_type
        return self.oob_predict(point_type)

    def importance(self, kind: ImportanceKind | None = None, by_node: bool = False) -> pd.Series:
        """How much each predictor matters, largest first.

        Parameters
        ----------
        kind : {"permutation", "rpart"}, optional
            "permutation" is the mean over the trees of a tree's rise in loss on its out-of-bag
            rows, when the predictor is shuffled among them. Noise scores about 0. It is the
            default wherever it can be had. "rpart" is `variable_importance`.
        by_node : bool
            Only a single tree, such as ``bag[0]``, has nodes.

        Returns
        -------
        Series
        """
        if by_node:
            raise ValueError("by_node must be False for a bag; got True. Ask one tree, as bag[0].")
        if self._read_kind(kind) == "rpart":
            return self.variable_importance
        scores, names = self._scores("permutation"), self.description.encoder.names
        means = np.bincount(scores.vars, scores.amounts, len(names)) / len(self)
        return pd.Series(means, names, name="importance").sort_values(
            ascending=False, kind="stable"
        )

    def importance_by_tree(
        self, kind: ImportanceKind | None = None, top: int | None = None
    ) -> pd.DataFrame:
        """Each tree's own importance. The columns' means are `importance(kind)`.

        Parameters
        ----------
        kind : {"permutation", "rpart"}, optional
        top : int, optional
            Give only so many predictors, the most important.

        Returns
        -------
        DataFrame
            A row for each tree, and a column for each predictor.
        """
        chosen = self.importance(kind).index[: top if top is None else whole_number("top", top, 1)]
        scores = self._scores(self._read_kind(kind))
        columns = chosen.get_indexer(self.description.encoder.names)[scores.vars]
        table, is_shown = np.zeros((len(self), len(chosen))), columns >= 0
        np.add.at(table, (scores.trees[is_shown], columns[is_shown]), scores.amounts[is_shown])
        return pd.DataFrame(table, pd.RangeIndex(len(self), name="tree"), chosen)

    @property
    def variable_importance(self) -> pd.Series:
        """R's importance, averaged over the trees. It favours predictors of many values."""
        scores = self._scores("rpart")
        return importance_by_predictor(self.description, scores.vars, scores.amounts / len(self))

    @property
    def default_importance(self) -> ImportanceKind:
        """The kind that `importance` gives unless it is asked for another."""
        return "permutation" if isinstance(self.permutation, Scores) else "rpart"

    @cached_property
    def permutation(self) -> Scores | str:
        """The trees' permutation scores, or else the reason why there are none."""
        if self.out_of_bag is None:
            return self.saved_permutation or "this bag was saved without it"
        return permutation_scores(self.out_of_bag, self._values)

    def _read_kind(self, kind: ImportanceKind | None) -> ImportanceKind:
        if kind is None:
            return self.default_importance
        return one_of("kind, for a bag,", kind, ("permutation", "rpart"))

    def _scores(self, kind: ImportanceKind) -> Scores:
        if kind == "rpart":
            return credit_scores(self.description, self.trees)
        if isinstance(self.permutation, str):
            raise ValueError(
                f"kind must be 'rpart' here; got 'permutation', but {self.permutation}"
            )
        return self.permutation

    def _read_type(self, type: str | None, times: Times | None) -> tuple[str, pd.Index | None]:
        chosen = read_type(self.description, self.trees.some_labels, type, with_curves=True)
        return chosen, times_for_type(times, chosen)

    def _finish(self, means: np.ndarray, type: str, times: pd.Index | None) -> np.ndarray:
        if type not in CURVE_TYPES:
            return self._values.finish(means, type)
        hazards = self._values.finish(means, "vector")
        return predict_from_baseline(self.baseline, self.description, hazards, type, times)

    def _node_numbers(self, x: np.ndarray) -> np.ndarray:
        pairs = zip(self._router.routers, self.trees.blocks)
        return np.column_stack(
            [
                router.nodes["number"][router.ends(x, root)]
                for router, block in pairs
                for root in block.roots
            ]
        )

    def _by_tree(self, numbers: np.ndarray, index: pd.Index) -> pd.DataFrame:
        return pd.DataFrame(numbers, index, pd.RangeIndex(len(self), name="tree"), copy=False)

    @cached_property
    def _values(self) -> NodeValues:
        return NodeValues(self.description, self.trees, self.shrinkage)

    @cached_property
    def _router(self) -> MultiRouter:
        return MultiRouter([block.joined for block in self.trees.blocks])

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(
            "for what only a single tree can do, take one, such as bag[0]. A bag has predict, "
            f"oob_predict, importance, plot_importance and save, but no {name!r}"
        )

    def __repr__(self) -> str:
        description, predictors = self.description, len(self.description.encoder.variables)
        lines = [f"{len(self)} bagged trees, method {description.method_name}"]
        lines.append(description.encoder.text)
        if self.mtry < predictors or self.shrinkage:
            lines[0] = f"Forest of {len(self)} trees, method {description.method_name}"
            lines.append(f"mtry: {self.mtry} of {predictors}, shrinkage: {self.shrinkage:g}")
        if self.oob_error is not None:
            lines.append(f"Out-of-bag error: {self.oob_error:.4g}")
        return "\n".join(lines)


def _rows_per_chunk(cells_per_row: int) -> int:
    return max(_CELLS_PER_CHUNK // max(cells_per_row, 16), _LEAST_ROWS_PER_CHUNK)
