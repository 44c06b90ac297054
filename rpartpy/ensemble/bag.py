"""`Ensemble`: a grown bag. It predicts new rows and those out of bag, and gives importance."""

import operator
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from ..base.checks import brief, one_of, whole_number
from ..base.types import Data
from ..columns.frames import Table, as_frame
from ..engine.complexity import tabulate
from ..engine.tree import Tree
from ..formula.names import callers_namespace
from ..model.description import Description
from ..model.importance import importance_by_predictor
from ..model.new_rows import MultiRouter, encode_new_rows, map_chunks
from ..model.prediction import PredictionType, label_rows, read_type, spread_over_data
from ..model.quantiles import Probs, read_probs, refuse_quantile_arguments
from ..model.single_tree import Fit, Remembered, cp_table_of
from ..model.survival import CURVE_TYPES, Times, lack_of_curves, times_as_numbers, times_for_type
from ..model.training_data import OfferedData, checksums_of, find_training_rows
from .averaging import Averaging, LabelColumns, add_trees
from .blocks import Block, Trees
from .importance import PermutationImportance, Scores, improvement_scores
from .lazy import unlocked_cached_property
from .losses import method_loss
from .out_of_bag import OutOfBag
from .shrinkage import node_values, with_shrunk_labels
from .survival_curves import Baseline, PooledCurves, pool_curves
from .weights import Weigher

ImportanceKind = Literal["permutation", "rpart"]

# Each chunk of rows reads every tree from memory, so a bag's chunks are larger than a tree's.
_CELLS_PER_CHUNK = 1 << 19
_LEAST_ROWS_PER_CHUNK = 256


@dataclass(frozen=True, eq=False, repr=False)
class Ensemble:
    """Trees, and how to average them. Users hold a `Bag`, which adds saving and drawing.

    A row's mean is the sum, over the trees of `blocks`, of the `values` of the node where it ends,
    divided by `len(self)`. A number or a probability is predicted by that mean as it is.
    """

    description: Description
    trees: Trees  # with their labels before shrinkage
    correction_trees: Trees  # as many again, grown on the residuals of `trees`; or none
    mtry: int
    shrinkage: float
    # These two need the training rows, and so are None once it has been saved or pickled.
    out_of_bag: OutOfBag | None = None
    permutation_importance: PermutationImportance | None = None
    known_oob_error: float | None = None  # Otherwise it is worked out on first use.
    # These three are what was worked out from them on saving.
    saved_permutation: Scores | None = None
    saved_curves: PooledCurves | Baseline | None = None
    saved_checksums: Mapping[str, int] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.trees)

    @property
    def blocks(self) -> list[Block]:
        """The blocks of the trees, and then those of their corrections."""
        return self.trees.blocks + self.correction_trees.blocks

    @property
    def averaging(self) -> Averaging:
        return Averaging(self.description, self.trees.some_labels.shape[1])

    def values(self, columns: LabelColumns) -> list[np.ndarray]:
        """Return a table for each of `blocks`: what each node adds to a row that ends in it."""
        if columns not in self._tables:
            shrunk = node_values(self.trees, self.averaging, columns, self.shrinkage)
            corrections = node_values(self.correction_trees, self.averaging, columns, 0)
            self._tables[columns] = shrunk + corrections
        return self._tables[columns]

    @cached_property
    def _tables(self) -> dict[LabelColumns, list[np.ndarray]]:
        return {}

    @cached_property
    def router(self) -> MultiRouter:
        """A router for each of `blocks`."""
        return MultiRouter([block.joined for block in self.blocks])

    @cached_property
    def curves(self) -> PooledCurves | Baseline | None:
        """What gives a row its survival curve, if the bag has any."""
        if self.out_of_bag is None or self.out_of_bag.training.bound.survival is None:
            return self.saved_curves
        return pool_curves(self.out_of_bag)

    def tree_fit(self, index: int) -> Fit:
        """Return one tree, with its labels shrunk as the bag averages them."""
        if not hasattr(index, "__index__"):
            raise TypeError(f"a bag's index must be a whole number; got {brief(index)}")
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(f"a bag's index must be from 0 to {len(self) - 1}; got {index}")
        tree = self.trees[index]
        return self._as_fit(with_shrunk_labels(tree, self.averaging, self.shrinkage))

    def correction_fits(self) -> list[Fit]:
        """Return each of the correction trees."""
        return [self._as_fit(tree) for tree in self.correction_trees]

    def _as_fit(self, tree: Tree) -> Fit:
        table = cp_table_of(tabulate(tree, self.description.control.cp))
        return Fit(self.description, tree, table, None)

    def predict(
        self,
        newdata: Data | None,
        type: PredictionType | None = None,
        *,
        times: Times | None = None,
        probs: Probs | None = None,
        data: Data | None = None,
        n_jobs: int | None = None,
        **arguments: Any,
    ) -> pd.Series | pd.DataFrame:
        """Average the trees' values. A class is the one of least loss under the mean probabilities.

        Parameters
        ----------
        newdata, type, times, probs, data, n_jobs, **arguments
            As for a tree. Type "node" gives a column for each tree.

        Returns
        -------
        Series or DataFrame
        """
        if type == "quantile":
            offered = OfferedData(data, callers_namespace(), arguments)
            return self.quantiles_for(newdata, read_probs(probs, times), offered, n_jobs)
        refuse_quantile_arguments(type, arguments, probs=probs, data=data)
        chosen, asked = self._read_type(type, times)
        table = _read_newdata(newdata)
        columns = self.encode(table)
        if chosen == "node":
            chunk_rows = _rows_per_chunk(len(columns))
            numbers = map_chunks(
                self._node_numbers, columns, table.length, chunk_rows, len(self), n_jobs
            )
            return self._by_tree(numbers, table.frame.index)
        width = next(iter(self._tables_for(chosen))).shape[1]

        def average(x: np.ndarray) -> np.ndarray:
            totals = np.zeros((x.shape[1], width))
            tables = self._tables_for(chosen)
            for router, block, values in zip(self.router.routers, self.blocks, tables):
                add_trees(router, block.roots, x, values, totals)
            totals /= len(self)
            return self._finish(totals, chosen, asked)

        chunk_rows = _rows_per_chunk(len(columns) + width)
        values = map_chunks(average, columns, table.length, chunk_rows, len(self), n_jobs)
        return label_rows(self.description, values, chosen, table.frame.index, asked)

    def encode(self, table: Table) -> list[np.ndarray]:
        """Return a column of floats for each of the predictors that `router` reads."""
        every_tree = Trees(self.blocks)
        return encode_new_rows(self.description.encoder, every_tree, self.router.variables, table)

    def oob_predict(
        self,
        type: PredictionType | None = None,
        *,
        times: Times | None = None,
        probs: Probs | None = None,
    ) -> pd.Series | pd.DataFrame:
        """Predict each row of the fit from the trees that did not draw it.

        Parameters
        ----------
        type, times, probs
            As for `predict`.

        Returns
        -------
        Series or DataFrame
            Indexed like the data. It is missing for a row that every tree drew, or that the fit
            left out; for type "node", wherever the column's tree drew the row.
        """
        out_of_bag = self._require_out_of_bag("predictions")
        positions = out_of_bag.training.bound.positions
        index = out_of_bag.training.data_index
        if type == "quantile":
            columns = read_probs(probs, times)
            quantiles = self._own_weigher.quantiles_out_of_bag(out_of_bag, columns)
            return pd.DataFrame(quantiles, index, columns, copy=False)
        refuse_quantile_arguments(type, {}, probs=probs)
        chosen, asked = self._read_type(type, times)
        if chosen == "node":
            numbers = np.full((len(index), len(self)), np.nan)
            numbers[positions] = out_of_bag.node_numbers()
            return self._by_tree(numbers, index)
        if chosen in CURVE_TYPES:  # Corrections belong to the labels, which curves do not use.
            rows, means = out_of_bag.means(self._tables_for(chosen))
        else:
            rows, means = out_of_bag.corrected_means(self._tables_for(chosen))
        values = self._finish(means, chosen, asked)
        return spread_over_data(self.description, values, chosen, positions[rows], index, asked)

    @property
    def oob_prediction(self) -> pd.Series | pd.DataFrame:
        """Each row's class, value or named values, from the trees that did not draw it."""
        point_type: Any = self.description.point_type
        return self.oob_predict(point_type)

    @unlocked_cached_property
    def oob_error(self) -> float | None:
        """The weighted mean of the method's `error` out of bag, or None if it has no `error`."""
        if self.known_oob_error is not None or self.out_of_bag is None:
            return self.known_oob_error
        loss = method_loss(self.out_of_bag.training.bound, self.averaging)
        if loss is None:
            return None
        return loss.mean(*self.out_of_bag.corrected_means(self.values(loss.columns)))

    def _require_out_of_bag(self, wanted: str) -> OutOfBag:
        if self.out_of_bag is None:
            raise ValueError(
                f"out-of-bag {wanted} are by training row, and a restored bag holds none: ask "
                "for them before saving it"
            )
        return self.out_of_bag

    def forest_weights(
        self, newdata: Data | None = None, *, data: Data | None = None, **arguments: Any
    ) -> csr_array:
        """Weigh each training row by its share of each new row's leaves, over all the trees.

        A tree divides a weight of 1 among all the training rows in the leaf, in proportion to
        their `weights`. ``weights @ y`` need not equal `predict`, which is shrunk or corrected.

        Parameters
        ----------
        newdata : DataFrame, optional
            By default the rows of the fit, out of bag: only the trees that did not draw a row
            count for it, and it gives no weight to itself, or to its own group.
        data : DataFrame, optional
            The training data, which a restored bag needs.
        **arguments
            With `data`, as for `residuals`.

        Returns
        -------
        scipy.sparse.csr_array
            A row for each new row, which adds up to 1, and a column for each row of the data, in
            order. With `counts`, a row has a column for each of its copies. A row that the fit
            left out has no weights, and nor, out of bag, has one that every tree drew.
        """
        offered = OfferedData(data, callers_namespace(), arguments)
        if newdata is None:
            out_of_bag = self._require_out_of_bag("weights")
            if data is not None or arguments:
                raise TypeError("forest_weights takes other arguments only along with newdata")
            return self._own_weigher.weights_out_of_bag(out_of_bag)
        weigher = self._weigher("forest_weights", offered)
        table = _read_newdata(newdata)
        return weigher.weights(self.encode(table), table.length)

    def quantiles_for(
        self, newdata: Data | None, probs: pd.Index, offered: OfferedData, n_jobs: int | None
    ) -> pd.DataFrame:
        """Do the work of `predict` for type "quantile"."""
        table = _read_newdata(newdata)
        weigher = self._weigher('type="quantile"', offered)
        quantiles = weigher.quantiles(self.encode(table), table.length, probs, n_jobs)
        return pd.DataFrame(quantiles, table.frame.index, probs, copy=False)

    def _weigher(self, verb: str, offered: OfferedData) -> Weigher:
        """Pair the trees with the rows in memory, or with those offered, if they are the same."""
        if self.out_of_bag is not None and offered.data is None and not offered.arguments:
            return self._own_weigher
        training = find_training_rows(self._tree_with_rows(), verb, offered, grew_on_sample=True)
        return Weigher(self.description, self.trees, self.router, training)

    @cached_property
    def _own_weigher(self) -> Weigher:
        assert self.out_of_bag is not None
        return Weigher(self.description, self.trees, self.router, self.out_of_bag.training)

    @property
    def checksums(self) -> dict[str, int]:
        """The checksums of the training rows. A bag saved before format 4 has none."""
        return checksums_of(self._tree_with_rows())

    def _tree_with_rows(self) -> Fit:
        """Return the first tree, with the whole bag's training rows, or else their checksums."""
        training = None if self.out_of_bag is None else self.out_of_bag.training
        return Fit(self.description, self.trees[0], {}, training, Remembered(self.saved_checksums))

    def importance(self, kind: ImportanceKind | None = None, by_node: bool = False) -> pd.Series:
        """Measure how much each predictor matters, and list the largest first.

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
        scores = self._scores("permutation")
        names = self.description.encoder.names
        means = np.bincount(scores.vars, scores.amounts, len(names)) / len(self)
        importances = pd.Series(means, names, name="importance")
        return importances.sort_values(ascending=False, kind="stable")

    def importance_by_tree(
        self, kind: ImportanceKind | None = None, top: int | None = None
    ) -> pd.DataFrame:
        """Give each tree's own importance. The columns' means are `importance(kind)`.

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
        chosen = self.importance(kind).index
        if top is not None:
            chosen = chosen[: whole_number("top", top, 1)]
        scores = self._scores(self._read_kind(kind))
        columns = chosen.get_indexer(self.description.encoder.names)[scores.vars]
        is_shown = columns >= 0
        table = np.zeros((len(self), len(chosen)))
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

    @unlocked_cached_property
    def permutation(self) -> Scores | str:
        """The trees' permutation scores, or else the reason why there are none."""
        if self.out_of_bag is None:
            return self.saved_permutation or "this bag was saved without it"
        measurer = self.permutation_importance
        if measurer is None:
            return "that needs a loss, and the method has no `error`"
        return measurer.measure(self.values(measurer.loss.columns)[: len(self.trees.blocks)])

    def _read_kind(self, kind: ImportanceKind | None) -> ImportanceKind:
        if kind is None:
            return self.default_importance
        return one_of("kind, for a bag,", kind, ("permutation", "rpart"))

    def _scores(self, kind: ImportanceKind) -> Scores:
        if kind == "rpart":
            return improvement_scores(self.description, self.trees)
        if isinstance(self.permutation, str):
            raise ValueError(
                f"kind must be 'rpart' here; got 'permutation', but {self.permutation}"
            )
        return self.permutation

    def _read_type(self, type: str | None, times: Times | None) -> tuple[str, pd.Index | None]:
        chosen = read_type(self.description, self.trees.some_labels, type, with_curves=True)
        asked = times_for_type(times, chosen)
        if chosen in CURVE_TYPES and self.curves is None:
            advice = "It was saved without them by an earlier release. Grow it again."
            raise lack_of_curves(self.description, f"type={chosen!r}", advice)
        return chosen, asked

    def _tables_for(self, type: str) -> Iterable[np.ndarray]:
        """Give each block's values for a type of prediction. Curves' are too big to keep."""
        if type in CURVE_TYPES and isinstance(self.curves, PooledCurves):
            return self.curves.tables(self.trees.blocks)
        return self.values(self.averaging.columns_for(type))

    def _finish(self, means: np.ndarray, type: str, times: pd.Index | None) -> np.ndarray:
        """Make predictions of a type, as numbers, from the means of `_tables_for(type)`."""
        if type not in CURVE_TYPES:
            return self.averaging.finish(means, type)
        curves = self.curves
        assert curves is not None
        if times is None:
            return curves.predict(means, None)
        span = (curves.origin, curves.end)
        return curves.predict(means, times_as_numbers(times, self.description, span))

    def _node_numbers(self, x: np.ndarray) -> np.ndarray:
        """Return (rows, trees): the number of the node where each row of `x` ends."""
        numbers = []
        for router, block in zip(self.router.routers, self.trees.blocks):
            for root in block.roots:
                numbers.append(router.nodes["number"][router.ends(x, root)])
        return np.column_stack(numbers)

    def _by_tree(self, numbers: np.ndarray, index: pd.Index) -> pd.DataFrame:
        return pd.DataFrame(numbers, index, pd.RangeIndex(len(self), name="tree"), copy=False)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(
            "for what only a single tree can do, take one, such as bag[0]. A bag has predict, "
            "oob_predict, contributions, forest_weights, importance, plot_importance and save, "
            f"but no {name!r}"
        )

    def __repr__(self) -> str:
        method = self.description.method_name
        formula = self.description.encoder.text
        n_vars = len(self.description.encoder.variables)
        if self.mtry < n_vars or self.shrinkage or self.correction_trees:
            trees = f"{len(self)} trees"
            if self.correction_trees:
                trees += f" and {len(self.correction_trees)} corrections"
            settings = f"mtry: {self.mtry} of {n_vars}, shrinkage: {self.shrinkage:g}"
            lines = [f"Forest of {trees}, method {method}", formula, settings]
        else:
            lines = [f"{len(self)} bagged trees, method {method}", formula]
        if self.oob_error is not None:
            lines.append(f"Out-of-bag error: {self.oob_error:.4g}")
        return "\n".join(lines)


def _read_newdata(newdata: Data | None) -> Table:
    if newdata is None:
        raise TypeError(
            "newdata must be given for a bag; got None. For the rows of the fit, use "
            "bag.oob_predict()."
        )
    return Table(as_frame(newdata, "newdata"), "newdata")


def _rows_per_chunk(cells_per_row: int) -> int:
    return max(_CELLS_PER_CHUNK // max(cells_per_row, 16), _LEAST_ROWS_PER_CHUNK)
