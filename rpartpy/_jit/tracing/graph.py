"""A record of arithmetic: steps, each of which uses the results of earlier ones.

A step is known by its *place*, which is its index in the record. Every value is a float.

    operation                  operands            detail
    left, right, total         none                the statistic whose sum it reads
    constant                   none                its index in `Graph.constants`
    number                     none                the number, as hexadecimal text
    add, sub, mul, div, pow    two
    neg, sqrt, exp, log, ...   one
    <, <=, ==, !=              two, giving 0 or 1
    select                     condition, if it is not 0, if it is 0
    c                          one or two          the name of a function of the C library
    call                       all the sums        address, first constant, number of results
    item                       a call              which of the call's results it is
"""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

Value = TypeVar("Value")

# The steps that read a formula's inputs. A function of one node's sums reads them as LEFT.
LEFT = "left"
RIGHT = "right"
TOTAL = "total"
CONSTANT = "constant"
COMPARISONS = ("<", "<=", "==", "!=")


class Step(NamedTuple):
    """One operation, and the places of its operands."""

    operation: str
    operands: tuple[int, ...] = ()
    detail: Any = None


class Listing(NamedTuple):
    """Just the steps that some results need. Equal listings compile to the same code."""

    steps: tuple[Step, ...]
    results: tuple[int, ...]  # their places

    def run(self, apply: Callable[..., Value]) -> list[Value]:
        """Work out the results, taking each step's value from `apply(step, *operand_values)`."""
        values: list[Value] = []
        for step in self.steps:
            operand_values = [values[operand] for operand in step.operands]
            values.append(apply(step, *operand_values))
        return [values[result] for result in self.results]

    def columns(self) -> set[int]:
        """Return the statistics that the steps read."""
        return {step.detail for step in self.steps if step.operation in (LEFT, RIGHT, TOTAL)}

    def __str__(self) -> str:
        lines = []
        for place, step in enumerate(self.steps):
            words = [f"{place}:", step.operation, *(f"#{each}" for each in step.operands)]
            if step.operation == "number":
                words.append(str(number_of(step)))
            elif step.detail is not None:
                words.append(str(step.detail))
            lines.append(" ".join(words))
        return "\n".join(lines)


class Graph:
    """A growing record of steps, in which no step appears twice.

    A *number* is built into the machine code. A *constant* is read from `constants` when that code
    runs, and so can change without compiling again.
    """

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.constants: list[float] = []
        self._places: dict[Step, int] = {}

    def add(self, operation: str, *operands: int, detail: Any = None) -> int:
        """Record a step, unless it is there already, and return its place."""
        step = Step(operation, operands, detail)
        place = self._places.setdefault(step, len(self.steps))
        if place == len(self.steps):
            self.steps.append(step)
        return place

    def number(self, value: float) -> int:
        """Record a number, and return its place."""
        # As text, NaN equals itself and 0 differs from -0.
        return self.add("number", detail=float(value).hex())

    def constant(self, value: float) -> int:
        """Record a new constant, and return the place of the step that reads it."""
        self.constants.append(float(value))
        return self.add(CONSTANT, detail=len(self.constants) - 1)

    def listing(self, results: Iterable[int]) -> Listing:
        """Extract the steps that the results at these places need, and number them from 0."""
        results = tuple(results)
        needed = set(results)
        waiting = list(results)
        while waiting:
            found = set(self.steps[waiting.pop()].operands) - needed
            needed |= found
            waiting += found

        new_places = {old: new for new, old in enumerate(sorted(needed))}
        steps = []
        for old in new_places:
            operation, operands, detail = self.steps[old]
            steps.append(Step(operation, tuple(new_places[each] for each in operands), detail))
        return Listing(tuple(steps), tuple(new_places[result] for result in results))

    def substitute(
        self, results: Sequence[int], inputs: Mapping[tuple[str, int], int]
    ) -> list[int]:
        """Copy formulas with other steps in place of some inputs, and return the copies' places.

        `inputs` maps an input, such as `(LEFT, 2)`, to the place of the step that replaces it.
        """

        def copy(step: Step, *operands: int) -> int:
            if (step.operation, step.detail) in inputs:
                return inputs[step.operation, step.detail]
            return self.add(step.operation, *operands, detail=step.detail)

        return self.listing(results).run(copy)

    def assume_positive(self, result: int, columns: Collection[int]) -> int:
        """Copy a formula without the branches that it takes only if these statistics are 0."""
        zero = self.number(0)
        positive = {self.add(LEFT, detail=column) for column in columns}
        outcomes: dict[tuple[Any, ...], bool] = {}
        for place in positive:
            for sign in COMPARISONS:
                outcomes[sign, zero, place] = sign != "=="
                outcomes[sign, place, zero] = sign == "!="

        def copy(step: Step, *operands: int) -> int:
            if (step.operation, *operands) in outcomes:
                return self.number(outcomes[step.operation, *operands])
            if step.operation == "select":
                condition, if_true, if_false = operands
                if condition in positive:
                    return if_true
                known = number_of(self.steps[condition])
                if known is not None:
                    return if_true if known else if_false
            return self.add(step.operation, *operands, detail=step.detail)

        return self.listing([result]).run(copy)[0]


def number_of(step: Step) -> float | None:
    """Return the value of a "number" step, or None for any other step."""
    return float.fromhex(step.detail) if step.operation == "number" else None


def is_additive_in(listing: Listing, column: int) -> bool:
    """Tell whether a formula, where finite, is a fixed multiple of one statistic plus the rest.

    Such a term is the same for a node as for its two sides together, so no gain depends on it.
    `s[2] - s[1] ** 2 / s[0]` is additive in statistic 2 alone.
    """
    # The slope of each step that reads the statistic. A slope is 1, or a tuple that says how it
    # is made from others; all that matters is whether two are equal.
    slopes: dict[int, Any] = {}
    is_fixed: list[bool] = []  # for each step, whether it reads no statistic at all
    for place, step in enumerate(listing.steps):
        is_fixed.append(step.operation != LEFT and all(is_fixed[each] for each in step.operands))
        if step.operation == LEFT and step.detail == column:
            slopes[place] = 1
        elif any(each in slopes for each in step.operands):
            if step.operation == "select":
                slopes[place] = _slope_of_select(listing, step, slopes, is_fixed)
            else:
                slopes[place] = _slope_of_arithmetic(step, slopes, is_fixed)
            if slopes[place] is _NOT_FIXED:
                return False
    return True


_NOT_FIXED = object()  # the slope of a step, if it depends on the sums


def _slope_of_arithmetic(step: Step, slopes: dict[int, Any], is_fixed: list[bool]) -> Any:
    operation, operands, _ = step
    operand_slopes = [slopes.get(each) for each in operands]
    if operation in ("add", "sub") and operand_slopes[1] is None:
        return operand_slopes[0]
    if operation == "add" and operand_slopes[0] is None:
        return operand_slopes[1]
    if operation in ("add", "sub", "neg"):
        return (operation, *operand_slopes)
    if operation in ("mul", "div") and is_fixed[operands[1]]:
        return (operation, operand_slopes[0], operands[1])
    if operation == "mul" and is_fixed[operands[0]]:
        return (operation, operand_slopes[1], operands[0])
    return _NOT_FIXED


def _slope_of_select(
    listing: Listing, step: Step, slopes: dict[int, Any], is_fixed: list[bool]
) -> Any:
    condition, *branches = step.operands
    if condition in slopes:
        return _NOT_FIXED
    branch_slopes = []
    for branch in branches:
        number = number_of(listing.steps[branch])
        if number is None or math.isfinite(number):  # An infinite branch only rules a split out.
            branch_slopes.append(slopes.get(branch))
    if len(set(branch_slopes)) == 1:
        return branch_slopes[0]
    return (condition, *branch_slopes) if is_fixed[condition] else _NOT_FIXED
