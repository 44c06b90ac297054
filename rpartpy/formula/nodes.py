"""The syntax tree of an expression, such as `ifelse(x > mean(x), 1, 0)`.

The parser gives the *written* tree. Fitting rewrites it so that it depends on no other row and no
outside variable: here `mean(x)` becomes a `Constant`. That *learnt* tree is what predicts, what is
saved, and what becomes SQL.

>>> tree = call(">", call("log", Column("x")), 2)
>>> print(format_tree(tree))
>(log(x), 2)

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
    """A column of the data.

    In a learnt tree, `kind` is what the column held in the fit. `value_kind` is the same, except
    for a factor, where it is the kind of the levels.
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
class _AnyCall:
    """A node with children, which are its `operands` and then the values of its `options`."""

    function: str
    operands: Sequence["Node"] = ()
    options: Mapping[str, "Node"] = field(default_factory=dict)
    kind: Kind | None = None

    def with_children(self, children: Sequence["Node"]) -> Self:
        """Return a copy with other children, given in the order of `children_of`."""
        n_operands = len(self.operands)
        options = dict(zip(self.options, children[n_operands:]))
        return replace(self, operands=children[:n_operands], options=options)


@dataclass(frozen=True, eq=False)
class Call(_AnyCall):
    """A call of a built-in operator or function, by R's name: "+", "%in%", "log", "cut".

    `operands` have a value for each row, or one for all. `options` are settings by name, such as
    `breaks`; in a learnt tree each is a `Constant`. `kind` is that of the result in the fit.
    """

    def option(self, name: str, default: Any = None) -> Any:
        """Return an option's value, or `default` if it is absent or is not a constant."""
        node = self.options.get(name)
        return node.value if isinstance(node, Constant) else default


@dataclass(frozen=True, eq=False)
class PythonCall(_AnyCall):
    """A call of any other Python code, with positional `operands` and keyword `options`.

        form                       as in             `function` is
        "function"                 excess(x, 3)      the name of `target`, a `UserFunction`
        "method"                   x.fillna(0)       the name of a method of the first operand
        "attribute"                day.dt            the name of an attribute of the first operand
        "list", "tuple", "slice"   [1, 2]            the same as `form`

    `state` is what `target` learnt in the fit, if it is a patsy stateful transform.
    """

    form: Literal["function", "method", "attribute", "list", "tuple", "slice"] = "function"
    target: Any = None
    state: Mapping[str, Any] | None = None


Node = Column | Constant | Call | PythonCall


class Computed(NamedTuple):
    """A node, with its values on the rows being computed."""

    node: Node
    values: Any

    @property
    def is_constant(self) -> bool:
        return isinstance(self.node, Constant)


def call(function: str, *operands: Any, **options: Any) -> Call:
    """Build a `Call`. Any argument that is not a node is wrapped in a `Constant`."""

    def as_node(value: Any) -> Node:
        return value if isinstance(value, Node) else Constant(value)

    option_nodes = {name: as_node(value) for name, value in options.items()}
    return Call(function, [as_node(operand) for operand in operands], option_nodes)


def children_of(node: Node) -> list[Node]:
    """Return a call's operands and then its options. A column or a constant has none."""
    if isinstance(node, _AnyCall):
        return [*node.operands, *node.options.values()]
    return []


def with_children(node: Node, children: Sequence[Node]) -> Node:
    """Return a call with other children. A column or a constant is returned as it is."""
    return node.with_children(children) if isinstance(node, _AnyCall) else node


def walk(tree: Node) -> Iterator[Node]:
    """Iterate over every node, each after its children."""
    pending = [tree]
    parents_first = []
    while pending:
        node = pending.pop()
        parents_first.append(node)
        pending += children_of(node)
    return reversed(parents_first)


def fold(tree: Node, visit: Callable[[Any, list[Result]], Result]) -> Result:
    """Call `visit(node, results of its children)` on each node, and return the root's result.

    >>> def depth(node, depths):
    ...     return 1 + max(depths, default=0)
    >>> fold(call(">", call("log", Column("x")), 2), depth)
    3
    """
    stack: list[Result] = []
    for node in walk(tree):
        first_child = len(stack) - len(children_of(node))
        stack[first_child:] = [visit(node, stack[first_child:])]
    return stack[0]


def count_nodes(tree: Node) -> int:
    return sum(1 for _ in walk(tree))


def columns_in(tree: Node) -> list[str]:
    """Return the names of the columns that a tree reads, each once, from left to right."""
    return list(dict.fromkeys(node.name for node in walk(tree) if isinstance(node, Column)))


def format_tree(tree: Node) -> str:
    """Spell a tree as nested calls, for examples and debugging."""

    def spell(node: Node, children: list[str]) -> str:
        if isinstance(node, Column):
            return node.name
        if isinstance(node, Constant):
            return repr(node.value)
        n_operands = len(node.operands)
        options = [f"{name}={text}" for name, text in zip(node.options, children[n_operands:])]
        return f"{node.function}({', '.join(children[:n_operands] + options)})"

    return fold(tree, spell)


def flatten(tree: Node) -> list[Node]:
    """List the nodes as `walk` does, with placeholders for children, to store without recursion."""
    placeholder = Constant(None)
    return [with_children(node, [placeholder] * len(children_of(node))) for node in walk(tree)]


def unflatten(nodes: Sequence[Node]) -> Node:
    """Rebuild the tree that `flatten` listed. Raise unless the nodes make exactly one tree."""
    stack: list[Node] = []
    for node in nodes:
        first_child = len(stack) - len(children_of(node))
        if first_child < 0:
            raise ValueError("an expression lacks an argument")
        stack[first_child:] = [with_children(node, stack[first_child:])]
    if len(stack) != 1:
        raise ValueError("an expression does not give one value")
    return stack[0]
