"""A compiled function gives what Python gives, whichever way it was compiled."""

import math
import pickle
import re
import types
from copy import deepcopy
from functools import partial
from math import log

import numba
import numpy as np
import pytest
from scipy import special

from rpartpy import Method
from rpartpy._jit.tracing import fallback, machine_code
from rpartpy._jit.tracing.graph import is_additive_in
from rpartpy._jit.tracing.node_sums import NodeSums
from rpartpy._jit.tracing.standins import Trace
from rpartpy._jit.tracing.user_function import UserFunction

PARMS = {"q": 1.7, "k": 2, "costs": np.array([1, 2.5, 3, 4]), "list": [2, 3], "kind": "log"}
COSTS, SETTINGS = np.array([3.0, 1, 2, 5]), {"power": 3}
SUMS = np.vstack([np.random.default_rng(0).gamma(2, 3, (40, 4)), [[1, 0, 2, 2], [3, 1, 0, 0]]])


def compile_and_run(function, sums=SUMS, parms=PARMS):
    """The results for each row of sums, and whether they came from lanes alone."""
    trace = Trace()
    results = UserFunction("label", function, "sums").trace(trace, sums[0], parms)
    listing = trace.listing(each.place for each in results)
    nodes = NodeSums(sums, np.zeros_like(sums))
    values = nodes.values(
        machine_code.compile_listing(listing), np.array(trace.constants), len(results)
    )
    return values, all(step.operation != "call" for step in listing.steps)


def xlogx(x):
    return x * log(x) if x > 0 else 0.0


@numba.njit
def jitted(x):
    return x * math.sqrt(x)


helpers = types.ModuleType("helpers")
helpers.xlogx = xlogx


def entropy_by_loop(s, parms):
    total = 0.0
    for count in s:
        if count > 0:
            total -= count * math.log(count / s.sum(), 2)
    return total


def with_scratch(s, parms):
    running, table = np.zeros(len(s)), np.empty((2, 2))
    for k in range(len(s)):
        running[k] = running[k - 1] + s[k]
    table[0], table[1] = running[:2], s[2:]
    table *= 2
    return table.T @ running[1:3]


def in_place(s, parms):
    shares = s / s.sum()
    shares[shares < 0.2] = 0.2
    s += 1
    return np.append(shares, s)


def regression(s, parms):
    matrix = np.array([[s[1], s[0], 1], [s[2], s[3], 2], [s[0], 0, s[1] + 1]], dtype=float)
    return np.concatenate(
        [
            np.linalg.solve(matrix, s[:3]),
            np.linalg.inv(matrix + np.eye(3)).ravel(),
            [np.linalg.det(matrix), *np.linalg.slogdet(matrix), np.linalg.norm(s)],
        ]
    )


def unless_singular(s, parms):
    try:
        return np.linalg.solve(s.reshape(2, 2), s[:2])[0]
    except np.linalg.LinAlgError:
        return np.inf


def unless_indefinite(s, parms):
    try:
        return 2 * np.log(np.diag(np.linalg.cholesky([[s[0], s[1]], [s[1], s[2]]]))).sum()
    except np.linalg.LinAlgError:
        return np.inf


def counting(s, parms):
    counts = np.zeros(4, dtype=int)
    counts[1:] = s[1:]
    return counts + (s > 4).sum(dtype=int)


def slowly_counting(s, parms):
    return counting(s, parms) * newton(s, parms)


def catching_everything(s, parms):
    try:
        return round(s[0])
    except Exception:
        return np.inf


def newton(s, parms):
    root = s[0]
    while abs(root * root - s[0]) > 1e-12:
        root = (root + s[0] / root) / 2
    return root


def newton_with_parms(s, parms):
    total = newton(s, parms) * parms["q"] + parms["costs"][1] + helpers.xlogx(s[1]) + COSTS[0]
    for at in range(parms["k"]):
        total += s[at]
    return (total, 1.0) if parms["kind"] == "log" else (0.0, 0.0)


IN_LANES = {
    "math": lambda s, parms: [
        math.exp(-s[0]) + math.sqrt(s[1]) + math.pow(s[2], 0.3) + math.log1p(s[3]),
        math.lgamma(s[0]) + math.erf(s[1]) + math.atan2(s[2], 2) + math.floor(s[3]) + math.pi,
        math.fabs(-s[0]) + math.log10(s[0]) + math.isfinite(s[1]) + math.gamma(s[0] / 9),
    ],
    "builtins": lambda s, parms: (max(s), min(s[0], 3, s[2]), abs(-s[1]), sum(s), float(s[2])),
    "operators": lambda s, parms: (s[0] // 2, s[0] % 2, 2 ** s[1], s[0] ** -2, (-s[1]) ** 3),
    "logic": lambda s, parms: [1.0 * (2 < s[0] < 6 or not s[1]), (s[0] > 4) & ~(s[1] > 4)],
    "reductions": lambda s, parms: (
        s.mean(),
        s.max(),
        np.prod(s),
        np.var(s),
        np.dot(s, s),
        s.std(),
    ),
    "running": lambda s, parms: np.r_[np.cumsum(s), np.diff(s), s[::-1].cumsum()],
    "counts": lambda s, parms: [(s > 4).sum(), np.any(s > 9), (s > 1).all(), np.isnan(s[0])],
    "where": lambda s, parms: np.where(s > 0, s * np.log(s), 0) + np.clip(s, 1, 5) + np.sign(s - 2),
    "divide": lambda s, parms: np.divide(1, s, out=np.zeros_like(s), where=s > 0),
    "mask": lambda s, parms: np.sum(s[s > 0] * np.log2(s[s > 0])),
    "argmax": lambda s, parms: np.argmax(s) + 1,
    "sort": lambda s, parms: np.sort(s[:3]),
    "outer": lambda s, parms: (
        np.trace(np.outer(s, COSTS) @ np.diag(s)) + np.average(s, None, COSTS)
    ),
    "scipy": lambda s, parms: special.xlogy(s, s) + special.gammaln(s + 1) + special.expit(s),
    "parms": lambda s, parms: s ** parms["q"] * parms["costs"] + sum(parms["list"]),
    "parms as text": lambda s, parms: s[0] if parms.get("kind") == "log" else parms.get("no", 1),
    "parms as a length": lambda s, parms: s[: parms["k"]].sum() * parms["q"],
    "outside": lambda s, parms: (COSTS * s) ** SETTINGS["power"],
    "helpers": lambda s, parms: xlogx(s[1]) + helpers.xlogx(s[2]) + jitted(s[0]),
    "partial": partial(lambda s, parms, power: math.log(s[0]) ** power, power=2),
    "many powers": lambda s, parms: sum(np.log1p(np.exp(-(s ** (k / 7)))) for k in range(1, 7)),
    "constant": lambda s, parms: 3,
    **{
        f.__name__: f
        for f in (entropy_by_loop, with_scratch, in_place, regression, unless_singular)
    },
    "cholesky": unless_indefinite,
    "integers": counting,
    "logsumexp": lambda s, parms: (special.logsumexp(s), special.logsumexp(s, b=COSTS)),
    "betaln": lambda s, parms: special.betaln(s, s[::-1]),
    "stable order": lambda s, parms: COSTS[np.argsort(s, kind="stable")],
}
A_CUT_AT_A_TIME = {
    "while": newton,
    "integers in a while": slowly_counting,
    "a handler": catching_everything,
    "parms and helpers": newton_with_parms,
    "eigenvalues": lambda s, parms: np.linalg.eigvalsh(np.outer(s, s) + np.eye(4)),
}


@pytest.mark.parametrize("name", [*IN_LANES, *A_CUT_AT_A_TIME])
def test_compiled_code_agrees_with_python(name):
    function = (IN_LANES | A_CUT_AT_A_TIME)[name]
    got, is_in_lanes = compile_and_run(function)
    with np.errstate(all="ignore"):
        wanted = [np.ravel(function(each.copy(), PARMS)).astype(float) for each in SUMS]
    np.testing.assert_allclose(got, wanted, rtol=1e-11, atol=1e-13)
    assert is_in_lanes == (name in IN_LANES)


def log_or_zero(s, parms):
    try:
        return math.log(s[1]) + math.exp(s[0])
    except ValueError:
        return 0.0
    except OverflowError:
        return 7.0


def rounding_on_one_path(s, parms):
    try:
        return round(s[0]) if s[1] == 0 else s[0]
    except Exception:
        return -1.0


def changing_parms(s, parms):
    costs = parms["costs"]
    costs /= costs.sum()
    return s @ parms["costs"]


def sharing_memory(s, parms):
    same = s.astype(float, copy=False)
    same += 1
    return s


def importing(s, parms):
    from numpy import nan_to_num

    return nan_to_num(s / s)


def slow_log_or_zero(s, parms):
    try:
        return round(s[0]) + math.log(s[1])
    except Exception:
        return 0.0


def matching(s, parms):
    match parms["k"]:
        case int():
            return s[0]
    return s[1]


EASILY_MISTRACED = {
    "a slow handler": slow_log_or_zero,
    "a slow median": lambda s, parms: round(s[0]) + np.median(s / s),
    "match": matching,
    "nan_to_num": lambda s, parms: np.r_[np.nan_to_num(s * np.log(s)), np.nan_to_num(1 / s[1])],
    "nansum": lambda s, parms: np.nansum(s * np.log(s)),
    "floor division": lambda s, parms: (s[0] // s[1], s[0] % s[1], s[1] % s[0]),
    "hypot": lambda s, parms: math.hypot(*s),
    "logaddexp": lambda s, parms: np.logaddexp(np.log(s[2]), np.log(s[3])),
    "rel_entr": lambda s, parms: special.rel_entr(s, s[::-1]),
    "any of one": lambda s, parms: (np.any(s[:1]), np.all(s[:1])),
    "whole numbers": lambda s, parms: np.asarray(s, dtype=np.int64),
    "type of a sum": lambda s, parms: (np.isscalar(s[0]), isinstance(s[0], float)),
    "type of parms": lambda s, parms: s * (parms["q"] if isinstance(parms, dict) else 2),
    "type of a parm": lambda s, parms: s * isinstance(parms["k"], int),
    "is True": lambda s, parms: s * (parms["flag"] is True),
    "a tuple": lambda s, parms: s * (parms["pair"] == (1, 2)),
    "a repeated list": lambda s, parms: [s[0]] * parms["k"],
    **{
        f.__name__: f
        for f in (log_or_zero, rounding_on_one_path, changing_parms, sharing_memory, importing)
    },
}


@pytest.mark.parametrize("name", EASILY_MISTRACED)
def test_compiled_code_agrees_with_python_at_the_edges(name):
    function, parms = EASILY_MISTRACED[name], PARMS | {"flag": True, "pair": (1, 2)}
    sums = np.vstack([SUMS, [[1, 0.1, 3, 3], [0, 0, 0, 0], [-3, 2, -1, 4], [800, 1, 0, 1]]])
    with np.errstate(all="ignore"):
        wanted = [np.ravel(function(each.copy(), deepcopy(parms))).astype(float) for each in sums]
    np.testing.assert_allclose(compile_and_run(function, sums, parms)[0], wanted, rtol=1e-11)


def test_a_random_number_is_drawn_for_each_cut():
    got, _ = compile_and_run(lambda s, parms: np.random.random())
    assert len(np.unique(got)) == len(SUMS)


def test_a_handler_that_would_never_run_is_refused():
    def ratio(s, parms):
        try:
            return float(s[0]) / float(s[1])
        except ZeroDivisionError:
            return 0.0

    with pytest.raises(TypeError, match="label cannot catch ZeroDivisionError"):
        compile_and_run(ratio)


def test_argsort_keeps_ties_in_order_without_being_asked():
    got, is_traced = compile_and_run(lambda s, parms: np.argsort(s))
    assert is_traced
    np.testing.assert_array_equal(got, np.argsort(SUMS, kind="stable"))


def test_powers_and_exponentials_at_their_edges():
    edges = [0, 1, -1, 2, -2, 3, 0.5, -0.5, 1e-300, 1e300, 709.7, -708, 800, -800, np.nan]
    edges += [np.inf, -np.inf]
    pairs = np.array([(a, b) for a in edges for b in edges], float)
    got, _ = compile_and_run(lambda s, parms: (s[0] ** s[1], np.exp(s[0])), pairs)
    with np.errstate(all="ignore"):
        wanted = np.column_stack([pairs[:, 0] ** pairs[:, 1], np.exp(pairs[:, 0])])
    np.testing.assert_allclose(got, wanted, rtol=1e-12)


def compilations():
    return machine_code._compile.cache_info().misses, len(fallback._COMPILED)


def by_q(s, parms):
    return np.log(s[0]) if parms["q"] == 1 else s[0] ** parms["q"]


def slowly_by_q(s, parms):
    return newton(s, parms) * parms["q"]


@pytest.mark.parametrize("function", [by_q, slowly_by_q])
def test_new_parms_and_unpickled_copies_do_not_compile_again(function):
    def label_for(method, q):
        return method.eval(np.array([4.0, 5.0]), np.ones(2), {"q": q})["label"]

    # A lambda is pickled by value, so its copy is another function.
    method = Method.from_sums(lambda y, wt: y, lambda s, parms: function(s, parms), lambda s: s[0])
    label_for(method, 2)
    before, copy = compilations(), pickle.loads(pickle.dumps(method))
    for q in (1, 0.5, np.float32(3), True):
        assert label_for(copy, q) == pytest.approx(function(np.array([9.0]), {"q": q}))
    assert compilations() == before


@pytest.mark.parametrize("root", [lambda s, parms: np.sqrt(s[0]), newton])
def test_outside_values_are_read_afresh(root, monkeypatch):
    def scaled(value):
        return value * scale * COSTS[0]

    def label(s, parms):
        return scaled(root(s, parms))

    for scale, cost in ((1.0, 3.0), (2.0, 3.0), (2.0, 5.0)):
        monkeypatch.setitem(globals(), "COSTS", np.array([cost]))
        assert compile_and_run(label, np.array([[4.0]]))[0] == pytest.approx(2 * scale * cost)


def unknown_to_numba(x):
    digits = 3
    return float(f"{x:.{digits}f}")


def test_code_that_cannot_compile_is_pointed_at_even_in_a_helper():
    with pytest.raises(TypeError, match=r'(?s)cannot compile label.*test_tracing.*float\(f"') as e:
        compile_and_run(lambda s, parms: unknown_to_numba(s[0]))
    assert len(str(e.value)) < 500


def slowly_catching(s, parms):
    try:
        return np.linalg.eigvalsh(np.outer(s, s))[0]
    except np.linalg.LinAlgError:
        return np.inf


def slow_logsumexp(s, parms):
    root = newton(s, parms)
    return special.logsumexp(s) * root


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda s, parms: special.digamma(s[0]), r"`digamma` cannot be used here"),
        (slowly_catching, r"only `except Exception` .* because of this line.*eigvalsh"),
        (slow_logsumexp, r"`logsumexp` cannot be used .* over 64 paths .* while abs"),
    ],
)
def test_a_refusal_is_in_the_users_terms(function, words):
    with pytest.raises(TypeError, match=f"(?s)cannot compile label: {words}") as caught:
        compile_and_run(function)
    assert not re.search("(?i)numba|nopython|typing|float64", str(caught.value))


@pytest.mark.parametrize(
    ("function", "error"),
    [
        (lambda s, parms: s[9], IndexError),
        (lambda s, parms: parms["absent"], KeyError),
        (lambda s, parms: undefined(s), NameError),  # noqa: F821
    ],
)
def test_a_mistake_is_raised_from_the_users_own_line(function, error):
    with pytest.raises(error) as caught:
        compile_and_run(function)
    assert caught.traceback[-1].name == "<lambda>"


@pytest.mark.parametrize(
    ("risk", "columns"),
    [
        (lambda s, parms: s[2] - s[1] ** 2 / s[0], [2]),
        (lambda s, parms: parms["q"] * (s[2] - s[3] / 2 + np.log(s[0])) - s[1], [1, 2, 3]),
        (lambda s, parms: np.inf if s[0] < 5 else s[2] + s[1] * s[0], [2]),
        (lambda s, parms: s[2] if s[1] == 0 else s[2] - np.log(s[1]), [2]),
        (lambda s, parms: s[2] if parms["q"] == 1 else 2 * s[2], [2]),
        (lambda s, parms: s[2] if s[1] == 0 else 2 * s[2], []),
        (lambda s, parms: 0 if s[1] == 0 else s[2], []),
        (lambda s, parms: np.inf if s[2] < 5 else s[2], []),
        (lambda s, parms: max(s[2] - s[1], 0), []),
        (lambda s, parms: 1 / s[2] + s[1] * s[1], []),
    ],
)
def test_which_statistics_only_add_to_a_risk(risk, columns):
    trace = Trace()
    formula = UserFunction("risk", risk, "sums").trace_number(trace, SUMS[0], PARMS)
    listing = trace.listing([formula.place])
    assert [k for k in sorted(listing.columns()) if is_additive_in(listing, k)] == columns
