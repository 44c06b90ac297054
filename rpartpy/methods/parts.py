"""The parts of a method, and all that each may declare about itself.

To a user, a part is a function that works on one node, as in R. The engine would rather ask about
all the open nodes at once, and wants to know what it may do in threads. So inside the package,
every part is an instance of one of the classes here, whose attributes have safe defaults.

`plain.py` wraps any other callable in such a class. That includes a `functools.wraps` wrapper of a
built-in part, which is therefore called, whatever attributes it has copied.
"""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from .._jit.tracing.function_copies import texts_in
from ..engine.frontier import Evaluator, Searcher
from ..engine.selection import RowScorer
from .parms import UnknownParm
from .styles import Style


def declares(function: Callable[..., Any], name: str) -> bool:
    """Whether a function has a parameter of this name."""
    return name in inspect.signature(function).parameters


@dataclass(frozen=True)
class FitData:
    """The rows and the parms that an `eval` or a `split` is bound to."""

    y: Any  # as `init` returned it: an array or a `pandas.Categorical`
    wt: np.ndarray
    parms: Any
    positions: np.ndarray  # of the rows, in the caller's data
    label_width: int | None = None  # if `init` said what it would be
    likelihood: bool = False  # as the method declares: a risk may then be negative
    # A `split` should try a factor's subsets even where R tries only an order of its levels.
    tries_subsets: bool = False
    # Work that an `eval` and a `split` both need, left here by whichever is bound first.
    prepared: dict[Any, Any] = field(default_factory=dict)


class Part:
    """One function of a method."""

    thread_safe: bool = False
    """It may run in several threads at once. Otherwise fits in different threads take turns."""

    user_functions: Sequence[Callable[..., Any] | None] = ()
    """The user's functions that it calls. The keys of `parms` that they mention are passed on."""


class Init(Part):
    """An `init`, which prepares the response and the parms once a fit.

    A built-in `init` refuses any key of `parms` that it does not know. When it is borrowed, the
    method's other functions may have keys of their own. So a refused key is set aside and passed
    on if one of the `readers` mentions it. A key that none mentions, such as a misspelt one, is
    still refused.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        readers: Sequence[Callable[..., Any] | None] = (),
        thread_safe: bool = False,
    ) -> None:
        self.__wrapped__ = function  # Under this name, `inspect.signature` reports its parameters.
        self.readers = tuple(readers)
        self.thread_safe = thread_safe

    def with_readers(self, readers: Sequence[Callable[..., Any] | None]) -> "Init":
        """Return this `init`, passing on the keys that these functions mention too."""
        return Init(self.__wrapped__, [*self.readers, *readers], self.thread_safe)

    def __call__(self, y: Any, offset: Any, parms: Any, *others: Any, **options: Any) -> Any:
        try:
            return self.__wrapped__(y, offset, parms, *others, **options)
        except UnknownParm as error:
            key = error.key
            if not parms or key not in parms or not self._is_mentioned(key):
                raise
        rest = {name: value for name, value in parms.items() if name != key}
        result = self(y, offset, rest, *others, **options)
        prepared = result.get("parms", rest) or {}
        return {**result, "parms": {key: parms[key], **prepared}}

    def _is_mentioned(self, key: Any) -> bool:
        return any(key in texts_in(reader) for reader in self.readers)


class GrowingPart(Part):
    """An `eval` or a `split`. It is bound to a fit's rows, and then called as the trees grow."""

    allows_threads: bool = False
    """What `bind` returns may be called from several threads, as folds and forests would like."""

    follows_refit: bool = False
    """What `bind` returns uses the parms that the engine gives for each tree, or uses none.
    Otherwise it keeps those of `bind`, and a method with a `refit` is bound anew for each tree."""


class Eval(GrowingPart, ABC):
    """An `eval`, which gives a node its label and its risk."""

    style: Style | None = None
    """How its labels are named and shown, if it knows."""

    @abstractmethod
    def bind(self, data: FitData, is_strict: bool) -> Evaluator:
        """Return the function that labels open nodes. Unless strict, it raises for no risk."""


class Split(GrowingPart, ABC):
    """A `split`, which scores the cuts of a predictor."""

    relative: bool = False
    """Its goodness is a share of the node's risk or, for a likelihood, of its weight."""

    @abstractmethod
    def bind(self, data: FitData, names: Sequence[str]) -> Searcher:
        """Return the search of open nodes. `names` are the predictors', for messages."""


class Error(Part, ABC):
    """An `error`, which gives the loss of held-out rows."""

    parms_read: tuple[str, ...] | None = None
    """The only keys of `parms` that it reads, if those are known. Folds that agree in them are
    scored in one call."""

    def reads_first_value(self, parms: Any) -> bool:
        """Whether it needs only each label's first value, so that a forest need average no more."""
        return False

    @abstractmethod
    def losses(self, y: Any, labels: np.ndarray, nodes: np.ndarray, parms: Any) -> np.ndarray:
        """Return the loss of each row i of `y` under the label `labels[nodes[i]]`."""


class Refit(Part, ABC):
    """A `refit`, which makes the parms of a fold or a bootstrap sample from its own rows."""

    @abstractmethod
    def parms_for(self, data: FitData, copies: np.ndarray) -> list[Any]:
        """Return each tree's parms. `copies[tree, row]` is how often the tree holds the row."""


class Scores(Part, ABC):
    """A `scores`, which gives the numbers of each row that `ctree` tests against the predictors."""

    @abstractmethod
    def bind(self, data: FitData) -> RowScorer:
        """Return the function that scores open nodes' rows. Several threads may call it at once."""


class Parts(NamedTuple):
    """A method's parts, as the package uses them."""

    init: Init
    eval: Eval
    split: Split
    error: Error | None
    refit: Refit | None
    scores: Scores | None = None
