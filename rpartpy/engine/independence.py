"""Testing, in each open node, whether the response is independent of each predictor.

This is the quadratic test of Hothorn, Hornik and Zeileis (2006). Each row has scores h, from the
method, and codes g: a number's value, an ordered factor's rank, or an indicator of each level of
any other factor. A predictor's test uses the n rows that have it, and that have some weight.

With h and g centred, and A and B orthonormal bases of their columns, the statistic is n - 1 times
the sum of the squares of A'B. For one score and a number, that is (n - 1) r^2. Under independence
it is about chi-squared, with rank(h) * rank(g) degrees of freedom.

Unequal weights are sampling weights, under which rows are not exchangeable, so the variance is
estimated from the rows instead. With h and g centred by their weighted means, each row has
u = w * (h (x) g), and the statistic is sum(u)' inverse(sum(u u')) sum(u).
"""

import math
from typing import Any

import numpy as np

from .._jit.compilation import helper, inlined, kernel, unrolled
from .._jit.simd.lanes import sum_lanes, zero_lanes
from .._jit.simd.memory import load, store
from .._jit.simd.vector import LANES
from .._jit.structs import Floats, FloatTable, Indexes, Integers, MutableInt, Struct
from .frontier import Frontier
from .tree import NONE

# A column is taken to follow from earlier ones, if they leave only this share of its squares.
_NEGLIGIBLE = 1e-11
# A singular matrix gets this share of its trace as a pivot, or the second if its trace is 0.
_SMALL_PIVOT = 1e-9
_LEAST_PIVOT = 1e-20
_SMALLEST_TAIL = 1e-290  # A smaller p-value is close to underflow.


class _Sample(Struct):
    """The rows that a test uses, and the basis of their scores."""

    rows: Indexes
    places: Indexes  # of those rows in `_Tests.scores`
    weights: Floats  # of those rows; not written if weights are equal
    ones: Floats
    # (rank, size). With unequal weights, it spans the centred scores times the weights.
    basis: FloatTable
    size: MutableInt = 0
    rank: MutableInt = 0


class _Tests(Struct):
    """What the tests of one depth read and write. Its threads share it."""

    frontier: Frontier
    weights: Floats  # by row, and at most 1; empty if all are 1
    are_unequal: bool  # apart from any that are 0
    scales: Floats  # by predictor: a factor that keeps the squares of its values in range
    scores: FloatTable  # (scores; rows of the open nodes, node after node)
    statistics: FloatTable  # (open nodes, predictors)
    degrees: FloatTable  # of freedom, likewise


class _Workspace(Struct):
    """One task's arrays for testing."""

    tests: _Tests
    whole: _Sample  # the node in hand
    present: _Sample  # its rows that have the predictor in hand, if some lack it
    codes: Floats  # of a sample's rows, for a number

    # For a factor. Each level that a sample has gets a slot, in the order that they are met.
    row_slots: Indexes  # of a sample's rows
    slots: Integers  # by level; all are NONE between tests
    levels: Integers  # by slot
    level_weights: Floats  # by slot
    sums: FloatTable  # by slot: the sum of the level's rows of the basis
    # With unequal weights. A matrix of (rank, rank) is kept row after row.
    products: FloatTable  # by slot: the sum of those rows' outer products
    pooled_sums: Floats
    pooled_products: Floats
    column: Floats


class IndependenceTester:
    """Tests the open nodes of a batch of trees, whose predictors must not be infinite.

    `weights` are by row, or empty if all are 1.
    """

    def __init__(self, frontier: Frontier, weights: np.ndarray) -> None:
        x = frontier.columns.x
        largest = np.fmax(np.fmax.reduce(x, axis=1), -np.fmin.reduce(x, axis=1))
        _, exponents = np.frexp(np.nan_to_num(largest))
        relative_weights = weights / weights.max(initial=0)
        self._workspaces: list[_Workspace] = []
        self._tests = _Tests(
            frontier=frontier,
            weights=relative_weights,
            are_unequal=bool(np.any((relative_weights > 0) & (relative_weights < 1 - _NEGLIGIBLE))),
            scales=np.ldexp(1.0, np.minimum(-exponents, 1000)),
            scores=np.empty((0, 0)),
            statistics=np.empty((0, 0)),
            degrees=np.empty((0, 0)),
        )

    def log_p_values(self, scores: np.ndarray) -> np.ndarray:
        """Return (open nodes, predictors): the log of each p-value, or infinity if there is none.

        `scores` has a row for each row of the open nodes, node after node, and no more columns
        than it had at first. A predictor has no p-value where it has no degrees of freedom.
        """
        tests = self._tests
        frontier = tests.frontier
        n_vars = len(frontier.columns.x)
        tests.scores = np.ascontiguousarray(scores.T, np.float64)
        tests.statistics = np.zeros((frontier.n_nodes, n_vars))
        tests.degrees = np.zeros((frontier.n_nodes, n_vars))
        n_tasks = min(frontier.workers.count_tasks(frontier.n_rows * n_vars), n_vars)
        while len(self._workspaces) < n_tasks:
            self._workspaces.append(_make_workspace(tests))
        frontier.workers.run_kernel(_test_nodes, self._workspaces, n_tasks)

        is_tested = tests.degrees > 0
        logs = np.full(is_tested.shape, np.inf)
        logs[is_tested] = log_upper_tail(tests.statistics[is_tested], tests.degrees[is_tested])
        return logs


def log_upper_tail(statistics: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    """The log of the chance that a chi-squared variable exceeds each statistic, however small.

    >>> log_upper_tail(np.array([2.0, 5000.0]), np.array([2.0, 2.0]))
    array([-1.0e+00, -2.5e+03])
    """
    from scipy.special import chdtrc, gammaln  # It is slow to import, and `rpart` does without it.

    tails = chdtrc(degrees, statistics)
    logs = np.log(np.maximum(tails, _SMALLEST_TAIL))
    is_tiny = tails < _SMALLEST_TAIL
    if is_tiny.any():
        # So far out, three terms of the incomplete gamma function's continued fraction suffice.
        a = degrees[is_tiny] / 2
        x = statistics[is_tiny] / 2
        inner = x + 3 - a + 2 * (a - 2) / (x + 5 - a)
        fraction = x + 1 - a + (a - 1) / inner
        logs[is_tiny] = a * np.log(x) - x - gammaln(a) - np.log(fraction)
    return logs


def _make_workspace(tests: _Tests) -> _Workspace:
    columns = tests.frontier.columns
    width = len(tests.scores)
    nodes = tests.frontier.open_nodes
    most_rows = np.max(nodes["stop"] - nodes["start"])  # Later nodes are smaller.
    n_slots = max(columns.max_levels, 1)
    n_products = width * width if tests.are_unequal else 0
    ones = np.ones(most_rows)

    def make_sample() -> _Sample:
        return _Sample(
            rows=np.empty(most_rows, np.uint32),
            places=np.empty(most_rows, np.uint32),
            weights=np.empty(most_rows),
            ones=ones,
            basis=np.empty((width, most_rows)),
        )

    return _Workspace(
        tests=tests,
        whole=make_sample(),
        present=make_sample(),
        codes=np.empty(most_rows),
        row_slots=np.empty(most_rows, np.uint32),
        slots=np.full(columns.variables["levels"].max(), NONE, np.int64),
        levels=np.empty(n_slots, np.int64),
        level_weights=np.empty(n_slots),
        sums=np.empty((n_slots, width)),
        products=np.empty((n_slots, n_products)),
        pooled_sums=np.empty(width),
        pooled_products=np.empty(n_products),
        column=np.empty(width),
    )


@kernel
def _test_nodes(workspace: _Workspace, task: int, n_tasks: int) -> None:
    """Write each open node's statistics and degrees, for the predictors `task::n_tasks`."""
    tests = workspace.tests
    frontier = tests.frontier
    columns = frontier.columns
    first_place = 0
    for index in range(frontier.n_nodes):
        node = frontier.nodes[index]
        _take_node(tests, frontier.rows[node.start : node.stop], first_place, workspace.whole)
        first_place += node.stop - node.start
        for var in range(task, len(columns.x), n_tasks):
            if workspace.whole.rank == 0 or frontier.halt[0]:
                break
            values = columns.x[var]
            sample = workspace.whole
            if columns.variables[var].has_missing:
                sample = _take_present(workspace, values)
            if sample.rank == 0:
                continue
            if columns.variables[var].levels > 2:  # The code of two levels is an indicator.
                statistic, code_rank = _test_factor(workspace, sample, values)
            else:
                statistic, code_rank = _test_number(workspace, sample, values, tests.scales[var])
            tests.statistics[index, var] = statistic
            tests.degrees[index, var] = sample.rank * code_rank


@inlined
def _take_node(tests: _Tests, rows: np.ndarray, first_place: int, sample: _Sample) -> None:
    """Make a sample of those of a node's rows that have some weight."""
    size = 0
    for i in range(len(rows)):
        sample.rows[size] = rows[i]
        sample.places[size] = first_place + i
        size += len(tests.weights) == 0 or tests.weights[rows[i]] > 0
    sample.size = size
    _find_basis(tests, sample)


@inlined
def _take_present(workspace: _Workspace, values: np.ndarray) -> Any:
    """Return the sample of the node's rows that have a value."""
    whole = workspace.whole
    present = workspace.present
    all_rows = whole.rows[: whole.size]
    all_places = whole.places
    rows = present.rows
    places = present.places
    size = 0
    for i in range(len(all_rows)):
        rows[size] = all_rows[i]
        places[size] = all_places[i]
        size += not np.isnan(values[all_rows[i]])
    if size == whole.size:
        return whole
    present.size = size
    _find_basis(workspace.tests, present)
    return present


@helper
def _find_basis(tests: _Tests, sample: _Sample) -> None:
    """Fill in a sample's weights, basis and rank, by the method of Gram and Schmidt."""
    size = sample.size
    if size == 0:
        sample.rank = 0
        return
    if tests.are_unequal:
        for i in range(size):
            sample.weights[i] = tests.weights[sample.rows[i]]
    rank = 0
    for score in range(len(tests.scores)):
        column = sample.basis[rank][:size]
        _gather_differences(tests.scores[score], sample.places, 1.0, column)
        _centre(tests, sample, column)
        if tests.are_unequal:
            for i in range(size):
                column[i] *= sample.weights[i]

        squares = _dot(column, column)
        for earlier in range(rank):
            other = sample.basis[earlier]
            _add_multiple(column, -_dot(column, other), other)
        remaining = _dot(column, column)
        if remaining > _NEGLIGIBLE * squares:
            scale = 1 / math.sqrt(remaining)
            for i in range(size):
                column[i] *= scale
            rank += 1
    sample.rank = rank


@helper
@unrolled
def _gather_differences(
    values: np.ndarray, indexes: np.ndarray, scale: float, target: np.ndarray
) -> None:
    """Fill `target` with `scale * values[indexes]`, less its first: exactly 0 for a constant."""
    first = values[indexes[0]] * scale
    for i in range(len(target)):
        target[i] = values[indexes[i]] * scale - first


@helper
def _centre(tests: _Tests, sample: _Sample, values: np.ndarray) -> None:
    """Subtract from a sample's values their weighted mean."""
    ones = sample.ones[: len(values)]
    if tests.are_unequal:
        mean = _dot(values, sample.weights) / _dot(ones, sample.weights)
    else:
        mean = _dot(values, ones) / len(values)
    _add_multiple(values, -mean, ones)


@helper
def _dot(first: np.ndarray, second: np.ndarray) -> float:
    """The sum of products, over the length of `first`."""
    n_in_lanes = len(first) - len(first) % LANES
    totals = zero_lanes()
    for i in range(0, n_in_lanes, LANES):
        totals += load(first, i) * load(second, i)
    total = sum_lanes(totals)
    for i in range(n_in_lanes, len(first)):
        total += first[i] * second[i]
    return total


@helper
def _add_multiple(target: np.ndarray, factor: float, other: np.ndarray) -> None:
    """`target += factor * other`, over the length of `target`."""
    n_in_lanes = len(target) - len(target) % LANES
    for i in range(0, n_in_lanes, LANES):
        store(target, i, load(target, i) + load(other, i) * factor)
    for i in range(n_in_lanes, len(target)):
        target[i] += other[i] * factor


@helper
def _test_number(
    workspace: _Workspace, sample: _Sample, values: np.ndarray, scale: float
) -> tuple[float, int]:
    """Return the statistic of a number or an ordered factor, and the rank of its codes."""
    codes = workspace.codes[: sample.size]
    _gather_differences(values, sample.rows, scale, codes)
    _centre(workspace.tests, sample, codes)
    squares = _dot(codes, codes)
    if squares == 0:
        return 0.0, 0

    rank = sample.rank
    sums = workspace.sums[0][:rank]
    for k in range(rank):
        sums[k] = _dot(codes, sample.basis[k])
    if not workspace.tests.are_unequal:
        return (sample.size - 1) * _dot(sums, sums) / squares, 1

    products = workspace.products[0]
    products[:] = 0
    for i in range(len(codes)):
        _add_outer_product(products, sample, i, codes[i] * codes[i] / squares)
    _factorise(products, rank, _small_pivot(products, rank))
    return _quadratic_form(products, sums, workspace.column) / squares, 1


@helper
def _test_factor(workspace: _Workspace, sample: _Sample, values: np.ndarray) -> tuple[float, int]:
    """Return the statistic of an unordered factor, and the rank of its codes."""
    n_levels = _sum_by_level(workspace, sample, values)
    if workspace.tests.are_unequal:
        return _weighted_factor_statistic(workspace, n_levels, sample.rank), n_levels - 1
    squares = 0.0
    for slot in range(n_levels):
        sums = workspace.sums[slot][: sample.rank]
        squares += _dot(sums, sums) / workspace.level_weights[slot]
    return (sample.size - 1) * squares, n_levels - 1


@inlined
def _sum_by_level(workspace: _Workspace, sample: _Sample, values: np.ndarray) -> int:
    """Fill in a slot of the workspace for each level that a sample has. Returns how many."""
    rows = sample.rows[: sample.size]
    row_slots = workspace.row_slots
    slots = workspace.slots
    n_levels = 0
    for i in range(len(rows)):
        level = int(values[rows[i]])
        if slots[level] == NONE:
            slots[level] = n_levels
            workspace.levels[n_levels] = level
            n_levels += 1
        row_slots[i] = slots[level]
    for slot in range(n_levels):
        slots[workspace.levels[slot]] = NONE

    level_weights = workspace.level_weights
    sums = workspace.sums
    basis = sample.basis
    rank = sample.rank
    are_unequal = workspace.tests.are_unequal
    weights = sample.weights if are_unequal else sample.ones
    level_weights[:n_levels] = 0
    sums.flat[: n_levels * sums.shape[1]] = 0
    for i in range(len(rows)):
        slot = row_slots[i]
        level_weights[slot] += weights[i]
        for k in range(rank):
            sums[slot, k] += basis[k, i]
    if are_unequal:
        products = workspace.products
        products.flat[: n_levels * products.shape[1]] = 0
        for i in range(len(rows)):
            _add_outer_product(products[row_slots[i]], sample, i, 1.0)
    return n_levels


@helper
def _weighted_factor_statistic(workspace: _Workspace, n_levels: int, rank: int) -> float:
    """The statistic with unequal weights, in a time that grows only in step with the levels.

    Let a level have the weight w, the sums s and the products M, whose inverse is N. If g were not
    centred, sum(u u') would have a block M for each level, and the statistic would be sum(s' N s).
    Centring takes away v' inverse(W) v, where v = sum(w N s) and W = sum(w^2 N).
    """
    pooled_sums = workspace.pooled_sums[:rank]
    pooled_products = workspace.pooled_products
    column = workspace.column[:rank]
    pooled_sums[:] = 0
    pooled_products[:] = 0
    uncentred = 0.0
    for slot in range(n_levels):
        weight = workspace.level_weights[slot]
        sums = workspace.sums[slot][:rank]
        products = workspace.products[slot]
        _factorise(products, rank, _small_pivot(products, rank))
        uncentred += _quadratic_form(products, sums, column)
        for k in range(rank):
            pooled_sums[k] += weight * column[k]
        for j in range(rank):
            column[:] = 0
            column[j] = 1.0
            _solve(products, column)
            for k in range(j + 1):
                pooled_products[j * rank + k] += weight * weight * column[k]
    _factorise(pooled_products, rank, _LEAST_PIVOT)
    return max(uncentred - _quadratic_form(pooled_products, pooled_sums, column), 0.0)


@inlined
def _add_outer_product(matrix: np.ndarray, sample: _Sample, i: int, factor: float) -> None:
    """Add to a matrix's lower triangle `factor` times the outer product of row i of the basis."""
    rank = sample.rank
    for j in range(rank):
        scaled = factor * sample.basis[j, i]
        for k in range(j + 1):
            matrix[j * rank + k] += scaled * sample.basis[k, i]


@inlined
def _small_pivot(matrix: np.ndarray, size: int) -> float:
    """A pivot to take the place of 0, if a matrix of products is singular.

    The result is then the pseudoinverse's, since the sums lie in the span of the products.
    """
    trace = 0.0
    for j in range(size):
        trace += matrix[j * size + j]
    return max(_SMALL_PIVOT * trace, _LEAST_PIVOT)


@helper
def _factorise(matrix: np.ndarray, size: int, least_pivot: float) -> None:
    """Replace a matrix's lower triangle by its Cholesky factor."""
    for j in range(size):
        row = matrix[j * size : j * size + j + 1]
        for k in range(j):
            row[k] = (row[k] - _dot(row[:k], matrix[k * size :])) / matrix[k * size + k]
        row[j] = math.sqrt(max(row[j] - _dot(row[:j], row), least_pivot))


@inlined
def _quadratic_form(factor: np.ndarray, vector: np.ndarray, solution: np.ndarray) -> float:
    """Return v' inverse(M) v, from M's Cholesky factor. `solution` receives inverse(M) v."""
    solution[: len(vector)] = vector
    _solve(factor, solution[: len(vector)])
    return _dot(vector, solution)


@helper
def _solve(factor: np.ndarray, vector: np.ndarray) -> None:
    """Multiply a vector, in place, by the inverse of the matrix that has this Cholesky factor."""
    size = len(vector)
    for j in range(size):
        vector[j] = (vector[j] - _dot(vector[:j], factor[j * size :])) / factor[j * size + j]
    for j in range(size - 1, -1, -1):
        for k in range(j + 1, size):
            vector[j] -= factor[k * size + j] * vector[k]
        vector[j] /= factor[j * size + j]
