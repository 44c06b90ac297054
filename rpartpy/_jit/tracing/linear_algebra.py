"""The functions of `np.linalg` that can be traced, written out for small matrices of stand-ins."""

import math
from typing import Any

import numpy as np

from .standins import as_traced, select, where


def solve(matrix: Any, wanted: Any) -> Any:
    size = len(matrix)
    rows, _ = _eliminate(matrix, np.asarray(wanted, object).reshape(size, -1))
    if sum(rows[k][k] == 0 for k in range(size)):  # `any` would start a path for each pivot.
        raise np.linalg.LinAlgError("Singular matrix")
    solution = np.array(rows, object)[:, size:]
    for k in reversed(range(size)):
        for later in range(k + 1, size):
            solution[k] = solution[k] - rows[k][later] * solution[later]
        solution[k] = solution[k] / rows[k][k]
    return as_traced(solution.reshape(np.shape(wanted)))


def inverse(matrix: Any) -> Any:
    return solve(matrix, np.eye(len(matrix)))


def determinant(matrix: Any) -> Any:
    _, result = _eliminate(matrix, np.empty((len(matrix), 0)))
    return result


def sign_and_log_determinant(matrix: Any) -> tuple[Any, Any]:
    rows, product = _eliminate(matrix, np.empty((len(matrix), 0)))
    logarithm = sum(np.log(abs(row[k])) for k, row in enumerate(rows))
    # The product may overflow, or underflow to a zero that still has the sign.
    sign = np.sign(product + np.divide(1, product))
    return select(logarithm == -math.inf, 0.0, sign), logarithm


def cholesky(matrix: Any) -> Any:
    """Return the lower triangular L for which `L @ L.T` is the matrix."""
    size = _size_of_square(matrix)
    lower = np.zeros((size, size), object)
    n_bad_pivots = 0
    for column in range(size):
        for row in range(column, size):
            rest = matrix[row][column] - sum(lower[row, :column] * lower[column, :column])
            if row == column:
                n_bad_pivots += rest <= 0
                lower[row, column] = np.sqrt(rest)
            else:
                lower[row, column] = rest / lower[column, column]
    if n_bad_pivots:
        raise np.linalg.LinAlgError("Matrix is not positive definite")
    return as_traced(lower)


def _size_of_square(matrix: Any) -> int:
    size = len(matrix)
    if np.shape(matrix) != (size, size):
        raise ValueError("the matrix must be square")
    return size


def _eliminate(matrix: Any, beside: np.ndarray) -> tuple[list[list[Any]], Any]:
    """Make a matrix upper triangular, by Gaussian elimination with partial pivoting.

    The columns `beside` are joined on its right. Returns the new rows, and the determinant.
    """
    size = _size_of_square(matrix)
    rows = [[*row, *more] for row, more in zip(matrix, beside, strict=True)]
    product = 1.0
    for k in range(size):
        for other in range(k + 1, size):
            swaps = abs(rows[other][k]) > abs(rows[k][k])
            pair = (rows[k], rows[other])
            rows[k], rows[other] = where(swaps, pair[::-1], pair).tolist()
            product = select(swaps, -product, product)
        pivot = rows[k][k]
        product = product * pivot
        for other in range(k + 1, size):
            factor = select(pivot == 0, 0.0, np.divide(rows[other][k], pivot))
            rows[other] = [each - factor * above for each, above in zip(rows[other], rows[k])]
    return rows, product
