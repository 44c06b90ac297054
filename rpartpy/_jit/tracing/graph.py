"""A record of arithmetic: steps, each of which uses the results of earlier ones."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

Value = TypeVar("Value")

# Where a formula's inputs come from. The detail of each is its place among its kind.
LEFT, RIGHT, TOTAL, CONSTANT = "left", "right", "total", "constant"
COMPARISONS = ("<", "<=", "==", "!=")


class Step(NamedTuple):
    """An operation, the places of its operands among the steps, and whatever else it needs."""

    operation: str
    operands: tuple[int, ...] = ()
    detail: Any = None


class Listing(NamedTuple):
    """Just the steps that some results need. Equal listings compile to the same code."""

    steps: tuple[Step, ...]
    results: tuple[int, ...]

    def run(self, apply: Callable[..., Value]) -> list[Value]:
        """The results, if `apply(step, *its operands' values)` gives each step's value."""
        values: list[Value] = []
        for step in self.steps:
            values.append(apply(step, *(values[operand] for operand in step.operands)))
        return [values[result] for result in self.results]

    def columns(self) -> set[int]:
        """The statistics that it reads."""
        return {step.detail for step in self.steps if step.operation in (LEFT, RIGHT, TOTAL)}


class Graph:
    """Distinct steps, each known by its place. A comparison gives 0 or 1.

    A number is part of the code. A constant is read from `constants` when the code runs, and so
    can change without compiling again.
    """

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.constants: list[float] = []
        self._places: dict[Step, int] = {}

    def add(self, operation: str, *operands: int, detail: Any = None) -> int:
        step = Step(operation, operands, detail)
        place = self._places.setdefault(step, len(self.steps))
        if place == len(self.steps):
            self.steps.append(step)
        return place

    def number(self, value: float) -> int:
        # As text, NaN equals itself and 0 differs from -0.
        return self.add("number", detail=float(value).hex())

    def constant(self, value: float) -> int:
        self.constants.append(float(value))
        return self.add(CONSTANT, detail=len(self.constants) - 1)

    def listing(self, results: Iterable[int]) -> Listing:
        results = tuple(results)
        needed, waiting = set(results), list(results)
        while waiting:
            found = set(self.steps[waiting.pop()].operands) - needed
            needed |= found
            waiting += found
        places = {old: new for new, old in enumerate(sorted(needed))}
        steps = (
            Step(operation, tuple(places[operand] for operand in operands), detail)
            for operation, operands, detail in map(self.steps.__getitem__, places)
        )
        return Listing(tuple(steps), tuple(places[result] for result in results))

    def substitute(
        self, results: Sequence[int], inputs: Mapping[tuple[str, int], int]
    ) -> list[int]:
        """The same formulas, with other steps in place of some inputs."""

        def copy(step: Step, *operands: int) -> int:
            other = inputs.get((step.operation, step.detail))
            return (
                self.add(step.operation, *operands, detail=step.detail) if other is None else other
            )

        return self.listing(results).run(copy)

    def assume_positive(self, result: int, columns: Collection[int]) -> int:
        """The same formula, less the branches that it takes only if some statistics are 0."""
        zero, positive = self.number(0), {self.add(LEFT, detail=column) for column in columns}
        outcomes: dict[tuple[Any, ...], float] = {}
        for each in positive:
            outcomes |= {(sign, zero, each): float(sign != "==") for sign in COMPARISONS}
            outcomes |= {(sign, each, zero): float(sign == "!=") for sign in COMPARISONS}

        def copy(step: Step, *operands: int) -> int:
            if (step.operation, *operands) in outcomes:
                return self.number(outcomes[step.operation, *operands])
            if step.operation == "select":
                if operands[0] in positive:
                    return operands[1]
                if (known := number_of(self.steps[operands[0]])) is not None:
                    return operands[1 if known else 2]
            return self.add(step.operation, *operands, detail=step.detail)

        return self.listing([result]).run(copy)[0]


def number_of(step: Step) -> float | None:
    """The number that a step is, if it is one."""
    return float.fromhex(step.detail) if step.operation == "number" else None


def is_additive_in(listing: Listing, column: int) -> bool:
    """Whether a formula, where finite, is a fixed multiple of one statistic plus the rest.

    Such a term is the same for a node as for its two sides together, so no gain depends on it.
    """
    slopes: dict[int, Any] = {}  # of the steps that read the statistic, as nested tuples
    is_fixed: list[bool] = []  # the step reads no statistic at all
    for place, step in enumerate(listing.steps):
        operation, operands, detail = step
        is_fixed.append(operation != LEFT and all(is_fixed[each] for each in operands))
        own = [slopes.get(each) for each in operands]
        if (operation, detail) == (LEFT, column):
            slopes[place] = 1
        elif not any(own):
            continue
        elif operation in ("add", "sub") and own[1] is None:
            slopes[place] = own[0]
        elif operation == "add" and own[0] is None:
            slopes[place] = own[1]
        elif operation in ("add", "sub", "neg"):
            slopes[place] = (operation, *own)
        elif operation in ("mul", "div") and is_fixed[operands[1]]:
            slopes[place] = (operation, own[0], operands[1])
        elif operation == "mul" and is_fixed[operands[0]]:
            slopes[place] = (operation, own[1], operands[0])
        elif operation == "select" and own[0] is None:
            numbers = (number_of(listing.steps[each]) for each in operands[1:])
            finite = [slope for slope, each in zip(own[1:], numbers) if math.isfinite(each or 0)]
            if len(set(finite)) > 1 and not is_fixed[operands[0]]:
                return False
            slopes[place] = finite[0] if len(set(finite)) == 1 else (operands[0], *finite)
        else:
            return False
    return True
