"""Risk sets in the form that a bag's baseline takes them."""

from typing import NamedTuple

import numpy as np

from .risk_sets import FollowUp, pool_tallies, tally_follow_up


class Steps(NamedTuple):
    times: np.ndarray
    is_merged: np.ndarray


def choose_steps(follow_up: FollowUp) -> tuple[Steps, np.ndarray]:
    times, _ = tally_follow_up(follow_up, np.zeros(len(follow_up.stop), np.intp))
    return Steps(times, np.zeros(len(times), bool)), times


def tally_rows(follow_up: FollowUp, nodes: np.ndarray, times: np.ndarray) -> np.ndarray:
    return tally_follow_up(follow_up, nodes)[1]


def risk_sets(tallies: np.ndarray, is_merged: np.ndarray) -> tuple[np.ndarray, ...]:
    return pool_tallies(tallies, np.arange(len(is_merged)), is_merged)
