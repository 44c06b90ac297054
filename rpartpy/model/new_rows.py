"""Encoding the rows to be predicted, which may lack a column that only idle surrogates use."""

from collections.abc import Sequence

import numpy as np

from ..columns.frames import Table
from ..columns.variables import encode_numbers
from ..engine.tallies import tally
from ..engine.tree import PRIMARY, SURROGATE, Tree
from ..formula.design import Encoder
from ..formula.syntax import columns_of


def encode_new_rows(
    encoder: Encoder, trees: Sequence[Tree], variables: Sequence[int], table: Table
) -> list[np.ndarray]:
    """A column for each of the `variables`, which are all that the trees can consult."""
    sources = encoder.formula.predictors
    numbers: dict[int, np.ndarray] = {}
    if table.has_block(len(variables)):  # A forest may consult thousands, most of them numbers.
        learnt = [encoder.variables[var] for var in variables]
        numbers = encode_numbers(table, [sources[var] for var in variables], learnt)
        if len(numbers) == len(variables):
            return list(numbers.values())
    rest = [var for at, var in enumerate(variables) if at not in numbers]
    needs = {
        var: columns_of(source)
        for var in rest
        if not (isinstance(source := sources[var], str) and source in table.places)
    }
    absent = [var for var, names in needs.items() if any(n not in table.places for n in names)]
    if not absent:
        others = iter(encoder.encode(table, rest))
        return [numbers[at] if at in numbers else next(others) for at in range(len(variables))]

    def require(wanted: np.ndarray) -> None:
        table.require([name for var in np.intersect1d(wanted, absent) for name in needs[var]])

    for tree in trees:
        require(tree.splits["var"][tree.split_roles()[1] == PRIMARY])
    present = np.setdiff1d(variables, absent).tolist()
    # One more row, all missing, stands for every predictor that is absent or is never consulted.
    x = np.array([*encoder.encode(table, present), np.full(table.length, np.nan)])
    places = np.full(len(encoder.variables), len(present))
    places[present] = range(len(present))
    for tree in trees:
        require(_consulted_surrogates(tree, x, places))
    return [x[places[var]] for var in variables]


def _consulted_surrogates(tree: Tree, x: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The predictors of the surrogates that some row gets as far as trying."""
    splits = tree.splits.copy()
    splits["var"] = places[splits["var"]]
    tallies = tally(tree._replace(splits=splits), x, np.ones(x.shape[1]))
    owners, roles = tree.split_roles()
    is_surrogate = (roles == SURROGATE) & tree.routing_splits()
    routed = np.where(is_surrogate, tallies.counts, 0)
    before = routed.cumsum() - routed
    undecided = tallies.undecided[owners] - (before - before[tree.nodes["first_split"][owners]])
    return tree.splits["var"][is_surrogate & (undecided > 0)]
