"""`Fit`: all that a single fitted tree holds, and the pandas tables that show it.

A table is built when first asked for, and handed out as a copy: editing one changes no tree.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from ..control import Control
from ..engine.complexity import Subtrees
from ..engine.routing import route
from ..engine.tree import LEFT, Reason, Tree
from ..fit.inputs import TrainingRows
from ..survival.curves import Curves, estimate_curves
from .cuts import Cut, describe_cuts
from .description import Description
from .importance import importance_by_predictor, split_importances
from .new_rows import MultiRouter
from .node_statistics import NodeStatistics

REASONS = {
    Reason.SPLIT: "",
    Reason.PURE: "pure",
    Reason.TOO_FEW_ROWS: "too few rows",
    Reason.AT_MAXDEPTH: "at maxdepth",
    Reason.NO_VALID_SPLIT: "no valid split",
    Reason.BELOW_CP: "below cp",
    Reason.SNIPPED: "snipped",
    Reason.NOT_SIGNIFICANT: "not significant",
    Reason.NO_GAIN: "below cp",
}
LEAF = "<leaf>"


def cp_table_of(subtrees: Subtrees) -> dict[str, np.ndarray]:
    """Return the columns that every cp table has, under R's names."""
    return {"CP": subtrees.cp, "nsplit": subtrees.nsplit, "rel error": subtrees.rel_error}


@dataclass(frozen=True, eq=False)
class Remembered:
    """Summaries of the rows that a loaded or re-estimated tree no longer has.

    They describe the tree as it was then. It may since have been pruned.
    """

    checksums: Mapping[str, int] = field(default_factory=dict)  # see `training_data`
    cuts: Mapping[int, Cut] | None = None
    curves: Curves | None = None
    statistics: NodeStatistics | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """A tree, and what is needed to read it. Users hold an `Rpart`, which adds the verbs."""

    description: Description
    tree: Tree
    table: Mapping[str, np.ndarray]  # the cp table's columns
    training: TrainingRows | None  # None if it was loaded or unpickled, or is one tree of a bag
    remembered: Remembered = Remembered()
    # After `reestimate`: number, n, weight and risk, on the rows that chose the splits.
    grown_nodes: np.ndarray | None = None
    # By number, of the nodes that `ctree` tested. Some may since have been pruned away.
    p_values: Mapping[int, float] = field(default_factory=dict)

    @property
    def as_grown(self) -> Tree:
        """The tree with the sizes and risks that its cp table and its importance refer to."""
        if self.grown_nodes is None:
            return self.tree
        nodes = self.tree.nodes.copy()
        grown = np.sort(self.grown_nodes, order="number")
        places = np.searchsorted(grown["number"], nodes["number"])
        for name in ("n", "weight", "risk"):
            nodes[name] = grown[name][places]
        return self.tree._replace(nodes=nodes)

    @property
    def formula(self) -> str:
        """The formula, as it was given."""
        return self.description.encoder.text

    @property
    def control(self) -> Control:
        """The settings of the fit."""
        return self.description.control

    @property
    def ylevels(self) -> pd.Index | None:
        """The classes, in the order of their numbers; None where labels are not classes."""
        return self.description.ylevels

    @cached_property
    def cuts(self) -> Mapping[int, Cut]:
        """How briefly each primary cut can be written, by node number."""
        if self.training is None:
            return self.remembered.cuts or {}
        variables = self.description.encoder.variables
        return describe_cuts(self.tree, variables, self.training.x, self.remembered.cuts)

    @cached_property
    def curves(self) -> Curves | None:
        """Each node's survival curve, if it has one. Users read them through `survival_curves`."""
        if self.training is None:
            saved = self.remembered.curves
            return None if saved is None else saved.pruned_to(self.tree)
        if not self.description.is_survival:
            return None
        is_duration = self.description.encoder.has_duration_times
        return estimate_curves(self.tree, self.training, is_duration)

    @cached_property
    def router(self) -> MultiRouter:
        """What sends new rows down the tree."""
        return MultiRouter([self.tree])

    @property
    def node_p_values(self) -> np.ndarray:
        """Each node's p-value, in the tree's order. It is NaN where nothing was tested."""
        numbers = self.tree.nodes["number"].tolist()
        return np.array([self.p_values.get(number, np.nan) for number in numbers])

    @property
    def reasons(self) -> np.ndarray:
        """Why each node is a leaf, in words. The text is empty for a node that is split."""
        nodes = self.tree.nodes
        reasons = np.array(list(REASONS.values()), object)[nodes["reason"]]
        # These are the only splits that a negative cp prunes, where "below cp" would puzzle.
        is_below_cp = nodes["reason"] == Reason.BELOW_CP
        reasons[is_below_cp & (nodes["complexity"] < 0)] = "risk would rise"
        if self.remedies_for_lone_root:
            reasons[0] = f"no split changes the class: try {self.remedies_for_lone_root}"
        return reasons

    @property
    def remedies_for_lone_root(self) -> str:
        """What to try if the tree is a lone root only because no split changes the class, or "".

        Its best split then took nothing off the loss, and those beneath could not make up for that.
        """
        if self.tree.nodes["reason"][0] != Reason.NO_GAIN or self.description.loss is None:
            return ""
        if self.description.shares(self.tree.labels) is None:  # The risk is a user's own.
            return ""
        score = "rps" if self.description.style.is_ordinal else "brier"
        grower = "ctree" if self.description.alpha is None else "ctree without cp"
        return f'parms={{"risk": "{score}"}}, or {grower}'

    @property
    def frame(self) -> pd.DataFrame:
        """A row for each node, by its number: the children of k are 2k and 2k + 1."""
        return self._frame.copy()

    @cached_property
    def _frame(self) -> pd.DataFrame:
        nodes = self.tree.nodes
        labels = self.tree.labels
        is_split = self.tree.is_split
        primary_variables = self.tree.splits["var"][nodes["first_split"][is_split]]
        var = np.full(len(nodes), LEAF, object)
        var[is_split] = self._predictor_names[primary_variables]
        columns = {
            "var": var,
            "n": nodes["n"].astype(np.int64),
            "wt": nodes["weight"],
            "dev": nodes["risk"],
            "yval": labels[:, 0],
            "complexity": nodes["complexity"],
            "ncompete": nodes["ncompete"].astype(np.int64),
            "nsurrogate": nodes["nsurrogate"].astype(np.int64),
            **dict(zip(self.description.label_names(labels.shape[1]), labels.T)),
            "reason": self.reasons,
        }
        if self.description.alpha is not None:
            columns["p_value"] = self.node_p_values
        return pd.DataFrame(columns, pd.Index(nodes["number"].copy(), name="node"), copy=True)

    @property
    def splits(self) -> pd.DataFrame:
        """A row for each primary, competitor and surrogate split."""
        return self._splits.copy()

    @cached_property
    def _splits(self) -> pd.DataFrame:
        splits = self.tree.splits
        variables = self.description.encoder.variables
        owners, roles = self.tree.split_roles()
        level_counts = np.array([len(variable.levels) for variable in variables])[splits["var"]]
        sides = np.empty((2, len(splits)), object)
        sides.fill(())
        for split in np.flatnonzero(level_counts).tolist():
            levels = variables[splits["var"][split]].levels
            for side, codes in enumerate(self.level_sides(split)):
                sides[side, split] = tuple(levels[code] for code in codes)
        # R's code for a cut: -1 if low values go left, and 1 if they go right.
        directions = np.where(splits["low_side"] == LEFT, -1, 1)
        columns = {
            "node": self.tree.nodes["number"][owners],
            "kind": np.array(["primary", "competitor", "surrogate"], object)[roles],
            "var": self._predictor_names[splits["var"]],
            "count": splits["count"].astype(np.int64),
            "ncat": np.where(level_counts, level_counts, directions),
            "improve": splits["improve"],
            "index": np.where(level_counts, np.nan, splits["cut"]),
            "adj": splits["adj"],
            "left": sides[0],
            "right": sides[1],
        }
        return pd.DataFrame(columns, copy=True)

    @property
    def cptable(self) -> pd.DataFrame:
        """A row for each of the nested subtrees, numbered from 1."""
        return self._cptable.copy()

    @cached_property
    def _cptable(self) -> pd.DataFrame:
        return pd.DataFrame(self.table, pd.RangeIndex(1, len(self.table["CP"]) + 1), copy=True)

    @property
    def where(self) -> pd.Series:
        """The number of the node where each row used ends."""
        return self._where.copy()

    @cached_property
    def _where(self) -> pd.Series:
        training = self.rows_in_memory("where", "use predict(data, type='node')")
        ends = route(self.tree, training.x)
        return pd.Series(self.tree.nodes["number"][ends], training.index, name="node")

    @property
    def variable_importance(self) -> pd.Series:
        """R's importance, largest first, of the predictors that have any."""
        return self._variable_importance.copy()

    @cached_property
    def _variable_importance(self) -> pd.Series:
        amounts = split_importances(self.description, self.as_grown)
        return importance_by_predictor(self.description, self.tree.splits["var"], amounts)

    @cached_property
    def _predictor_names(self) -> np.ndarray:
        return np.array(self.description.encoder.names, object)

    def level_sides(self, split: int) -> Sequence[Sequence[int]]:
        """Return the codes of the levels that a split of a factor sends left, and right."""
        record = self.tree.splits[split]
        if record["level_count"]:
            return [codes.tolist() for codes in self.tree.sides(split)]
        # An ordered factor is cut between two codes.
        n_levels = len(self.description.encoder.variables[record["var"]].levels)
        low = range(int(record["cut"]) + 1)
        high = range(len(low), n_levels)
        return [low, high] if record["low_side"] == LEFT else [high, low]

    def rows_in_memory(self, verb: str, advice: str) -> TrainingRows:
        """Return the training rows. Without them, raise an error that names `verb` and advises."""
        if self.training is None:
            lack = "the training rows, which a restored model, or one tree of a bag, lacks"
            raise ValueError(f"{verb} needs {lack}: {advice}")
        return self.training
