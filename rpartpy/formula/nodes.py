"""The syntax tree of an expression, such as `ifelse(x > mean(x), 1, 0)`.

Fitting rewrites a tree so that it depends on no other row and no outside variable: here `mean(x)`
becomes a `Constant`. That learnt tree is what predicts, what is saved, and what becomes SQL.

A long sum is as deep as it is long, so trees are walked by `walk` and `fold`, never by recursion.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, Self, TypeVar, get_args

Result = TypeVar("Result")
Kind = Literal["number", "boolean", "text", "factor", "ordered", "date", "duration"]
KINDS = get_args(Kind)


@dataclass(frozen=True, eq=False)
class Column:
    """A column of the data, and the kind of values that it held in the fit, if that is known.

    `value_kind` differs only for a factor, where it is the kind of its levels.
    """

    name: str
    kind: Kind | None = None
    value_kind: Kind | None = None


@dataclass(frozen=True, eq=False)
class Constant:
    """A literal, a copy of one of the caller's variables, or a value learnt in the fit.

    R's NA is NaN, and a vector is a list.
    """

    value: Any


@dataclass(frozen=True, eq=False)
class _Branch:
    function: str
    operands: Sequence["Node"] = ()
    options: Mapping[str, "Node"] = field(default_factory=dict)
    kind: Kind | None = None

    def with_children(self, children: Sequence["Node"]) -> Self:
        count = len(self.operands)
        options = dict(zip(self.options, children[count:]))
        return replace(self, operands=children[:count], options=options)


@dataclass(frozen=True, eq=False)
class Call(_Branch):
    """An operator or a function of the language, by R's name: "+", "%in%", "log", "cut".

    `operands` have a value for each row, or one for all. `options` are settings by name, such as
    `breaks`; in a learnt tree each is a `Constant`. `kind` is that of the result in the fit.
    """

    def option(self, name: str, default: Any = None) -> Any:
        node = self.options.get(name)
        return node.value if isinstance(node, Constant) else default


@dataclass(frozen=True, eq=False)
class PythonCall(_Branch):
    """Code that is not the language's. `operands` and `options` are its arguments.

    By `form`, it calls the caller's `function`, which is `target`; calls the method, or reads the
    attribute, so named of its first operand; or makes a list, a tuple or a slice. `state` is what
    a patsy stateful transform learnt.
    """

    form: Literal["function", "method", "attribute", "list", "tuple", "slice"] = "function"
    target: Any = None
    state: Mapping[str, Any] | None = None


Node = Column | Constant | Call | PythonCall


class Computed(NamedTuple):
    """A node, and its values on the rows at hand."""

    node: Node
    values: Any

    @property
    def is_constant(self) -> bool:
        return isinstance(self.node, Constant)


def call(function: str, *operands: Any, **options: Any) -> Call:
    """A `Call`, in which an argument that is not a node stands for a constant."""

    def as_node(value: Any) -> Node:
        return value if isinstance(value, Node) else Constant(value)

    settings = {name: as_node(value) for name, value in options.items()}
    return Call(function, [*map(as_node, operands)], settings)


def children_of(node: Node) -> list[Node]:
    return [*node.operands, *node.options.values()] if isinstance(node, _Branch) else []


def walk(tree: Node) -> Iterator[Node]:
    """Every node, each after its children."""
    pending, reversed_order = [tree], []
    while pending:
        reversed_order.append(pending.pop())
        pending += children_of(reversed_order[-1])
    return reversed(reversed_order)


def fold(tree: Node, visit: Callable[[Any, list[Result]], Result]) -> Result:
    """`visit(node, results of its children)` for each node, and the result at the root."""
    results: list[Result] = []
    for node in walk(tree):
        first = len(results) - len(children_of(node))
        results[first:] = [visit(node, results[first:])]
    return results[0]


def columns_in(tree: Node) -> list[str]:
    return list(dict.fromkeys(node.name for node in walk(tree) if isinstance(node, Column)))


def flatten(tree: Node) -> list[Node]:
    """The nodes of `walk` with their children blanked, so that storing them needs no recursion."""
    blank = Constant(None)
    return [
        node.with_children([blank] * len(children_of(node))) if isinstance(node, _Branch) else node
        for node in walk(tree)
    ]


def unflatten(steps: Sequence[Node]) -> Node:
    built: list[Node] = []
    for step in steps:
        first = len(built) - len(children_of(step))
        if first < 0:
            raise ValueError("an expression lacks an argument")
        built[first:] = [step.with_children(built[first:]) if isinstance(step, _Branch) else step]
    if len(built) != 1:
        raise ValueError("an expression does not give one value")
    return built[0]
