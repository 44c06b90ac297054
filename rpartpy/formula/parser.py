"""From the tokens of one expression to its syntax tree, with R's precedence.

Python's own parser cannot serve: it has no `%in%`, `%%` or `1:3`, and binds `&` more tightly than a
comparison. Python's spellings of the operators are read too, since pandas queries use them.
"""

import ast
import re
from collections.abc import Sequence
from functools import partial, reduce
from itertools import pairwise
from typing import Any

from .names import Names
from .nodes import Call, Column, Constant, Node, PythonCall, call, walk
from .python_calls import python_call
from .tokens import Text, Token, column_name

MOST_TOKENS = 1000
MOST_DEPTH = 200

_OR, _AND, _NOT, _COMPARISON, _SUM, _PRODUCT, _SPECIAL, _RANGE, _SIGN, _POWER = range(1, 11)
_PRECEDENCE = {
    **dict.fromkeys(["|", "or"], _OR),
    **dict.fromkeys(["&", "and"], _AND),
    **dict.fromkeys(["==", "!=", "<", "<=", ">", ">=", "in", "not"], _COMPARISON),
    **dict.fromkeys(["+", "-"], _SUM),
    **dict.fromkeys(["*", "/", "%", "//"], _PRODUCT),
    **dict.fromkeys(["%%", "%/%", "%in%"], _SPECIAL),
    ":": _RANGE,
    **dict.fromkeys(["^", "**"], _POWER),
}
_R_SPELLINGS = {"or": "|", "and": "&", "%": "%%", "//": "%/%", "**": "^"}
_ESCAPE = re.compile(r"""\\(?:([\\'"abfnrtvxuUN0-3])|.)""")


def parse_expression(text: Text, tokens: Sequence[Token], names: Names) -> Node:
    if len(tokens) > MOST_TOKENS:
        limit = f"an expression may have at most {MOST_TOKENS} names, numbers and signs"
        raise text.refusal(limit, tokens[0], tokens[-1])
    parser = _Parser(text, tokens, names)
    tree = parser.expression()
    parser.expect("")
    return tree


def quoted_column(tokens: Sequence[Token]) -> str | None:
    """The name in patsy's Q("name"), if that is what these tokens are."""
    if len(tokens) == 4 and (tokens[0].text, tokens[1].text, tokens[3].text) == ("Q", "(", ")"):
        if tokens[2].kind == "number":
            return tokens[2].text
        if tokens[2].kind == "string":
            return re.sub(r"""\\(["'\\])""", r"\1", tokens[2].text.lstrip("rR")[1:-1])
    return None


class _Parser:
    """A precedence-climbing parser. `at` is the position of the next token."""

    def __init__(self, text: Text, tokens: Sequence[Token], names: Names) -> None:
        self.text, self.names = text, names
        self.tokens = [*tokens, Token("end", "", tokens[-1].end, 0)]
        self.at = self.depth = 0
        self.subscript_depth: int | None = None  # where a colon makes a slice, not a range

    @property
    def next(self) -> Token:
        return self.tokens[self.at]

    def take(self) -> Token:
        self.at += 1
        return self.tokens[self.at - 1]

    def accept(self, word: str) -> bool:
        is_next = self.next.text == word
        self.at += is_next
        return is_next

    def expect(self, word: str) -> None:
        if not self.accept(word):
            hint = "; to compare, write ==" if self.next.text == "=" else ""
            token = self.next if self.next.text else self.tokens[-2]
            raise self.text.refusal(f"{token.text!r} cannot stand here{hint}", token)

    def expression(self, floor: int = 0) -> Node:
        """Read on while the operators bind more tightly than `floor`."""
        self.depth += 1
        if self.depth > MOST_DEPTH:
            limit = f"operators may nest at most {MOST_DEPTH} deep"
            raise self.text.refusal(limit, self.tokens[self.at - 1])
        left = self.prefixed()
        while (precedence := self.precedence()) > floor:
            left = self.comparisons(left) if precedence == _COMPARISON else self.binary(left)
        self.depth -= 1
        return left

    def precedence(self) -> int:
        is_slice = self.next.text == ":" and self.next.depth == self.subscript_depth
        return 0 if is_slice else _PRECEDENCE.get(self.next.text, 0)

    def binary(self, left: Node) -> Node:
        sign = self.take().text
        right = self.expression(_SIGN if _PRECEDENCE[sign] == _POWER else _PRECEDENCE[sign])
        if sign == ":":
            return call(":", start=left, to=right)
        if sign == "%in%":
            return call("%in%", left, table=right)
        return call(_R_SPELLINGS.get(sign, sign), left, right)

    def comparisons(self, first: Node) -> Node:
        """As in Python, `a < x < b` is `a < x & x < b`."""
        signs, sides = [], [first]
        while self.precedence() == _COMPARISON:
            sign = self.take()
            if sign.text == "not":
                self.expect("in")
            if self.text.typed.startswith("<-", sign.start) and not self.text.is_query:
                message = "'<-' is not supported; to compare with a negative number, write '< -'"
                raise self.text.refusal(message, sign, self.next)
            signs.append(sign.text)
            sides.append(self.expression(_COMPARISON))
        tests = [self.comparison(sign, *pair) for sign, pair in zip(signs, pairwise(sides))]
        chain = reduce(partial(call, "&"), tests)
        # Each inner side stands in two tests, so chains within chains would double without end.
        if len(tests) > 1 and sum(1 for _ in walk(chain)) > 2 * MOST_TOKENS:
            raise self.text.refusal("join these comparisons with &", sign)
        return chain

    def comparison(self, sign: str, left: Node, right: Node) -> Node:
        is_membership = sign in ("in", "not")
        if self.text.is_query and sign in ("==", "!=", "in", "not"):
            # pandas reads `x == [1, 2]` as membership, and takes the list on either side.
            if _is_list(left) or (isinstance(left, Constant) and isinstance(right, Column)):
                left, right = right, left
            is_membership |= _is_list(right)
        if not is_membership:
            return call(sign, left, right)
        member = call("%in%", left, table=right)
        return member if sign in ("in", "==") else call("!", member)

    def prefixed(self) -> Node:
        is_word = self.next.text == "not" and "not" not in self.names.columns
        if is_word or self.next.text == "!":
            self.take()
            return call("!", self.expression(_NOT))
        if self.next.text not in ("-", "+", "~"):
            return self.suffixed()
        sign, operand = self.take().text, self.expression(_SIGN)
        if sign == "-" and isinstance(operand, Constant) and type(operand.value) is int:
            return Constant(-operand.value or -0.0)  # Still whole, as in x.shift(-1).
        return call("*", 1, operand) if sign == "+" else call({"~": "!"}.get(sign, sign), operand)

    def suffixed(self) -> Node:
        node = self.atom()
        while True:
            token = self.next
            if token.kind == "name" and token.text.startswith("."):
                node = self.attributes(node, self.take().text.split(".")[1:], token)
            elif token.text == "[":
                node = self.subscript(node)
            else:
                return node

    def atom(self) -> Node:
        first, name = self.next, quoted_column(self.tokens[self.at : self.at + 4])
        self.at += 1 if name is None else 4
        if name is not None or first.kind == "quoted":
            return self.names.column(self.text, first, column_name(first) if name is None else name)
        if first.kind == "name":
            return self.named(first)
        if first.kind in ("number", "string"):
            return Constant(self.literal(first))
        if first.text == "[":
            return python_call("list", self.arguments("]", False)[0], form="list")
        if first.text == "(":
            items = self.arguments(")", False)[0]
            is_single = len(items) == 1 and self.tokens[self.at - 2].text != ","
            return items[0] if is_single else python_call("tuple", items, form="tuple")
        if not first.text:
            raise self.text.refusal("a value must follow this", self.tokens[-2])
        raise self.text.refusal(f"{first.text!r} needs a value on its left", first)

    def literal(self, token: Token) -> Any:
        try:
            if token.kind == "string":
                is_raw = token.text[0] in "rR"
                return ast.literal_eval(token.text if is_raw else _ESCAPE.sub(_known, token.text))
            digits = token.text.removesuffix("L").replace("_", "")
            number = int(digits, 16) if "x" in digits.lower() else float(digits)
            return int(digits) if digits.isdigit() and number < 2**64 else float(number)
        except (SyntaxError, ValueError, OverflowError):
            raise self.text.refusal(f"this {token.kind} cannot be read", token) from None

    def named(self, token: Token) -> Node:
        is_called = self.next.text == "("
        node, attributes = self.names.resolve(self.text, token, is_called)
        if attributes or not is_called:
            return self.attributes(node, attributes, token)
        self.take()
        operands, options = self.arguments(")")
        try:
            return self.names.apply(node, operands, options)
        except TypeError as error:
            raise self.text.refusal(str(error), token, self.tokens[self.at - 1]) from None

    def attributes(self, node: Node, names: Sequence[str], token: Token) -> Node:
        for at, name in enumerate(names, 1):
            self.names.require_python(self.text, token)
            if not name.isidentifier():
                raise self.text.refusal("a name must follow each dot", token)
            if at == len(names) and self.accept("("):
                operands, options = self.arguments(")")
                node = python_call(name, [node, *operands], options, form="method")
            else:
                node = python_call(name, [node], form="attribute")
        return node

    def arguments(
        self, closer: str, may_be_named: bool = True
    ) -> tuple[list[Node], dict[str, Node]]:
        operands: list[Node] = []
        options: dict[str, Node] = {}
        while not self.accept(closer):
            if may_be_named and self.next.kind == "name" and self.tokens[self.at + 1].text == "=":
                name, _ = self.take(), self.take()
                if name.text in options:
                    raise self.text.refusal("this argument is given twice", name)
                options[name.text] = self.expression()
            else:
                operands.append(self.expression())
            if self.next.text != closer:
                self.expect(",")
        return operands, options

    def subscript(self, node: Node) -> Node:
        """Python's indexing, as in `name.str[0]`. R's counts from 1, so R's values take none."""
        bracket, outer = self.take(), self.subscript_depth
        self.subscript_depth = bracket.depth + 1
        bounds: list[Node] = []
        while not bounds or self.accept(":"):
            bounds.append(Constant(None) if self.next.text in (":", "]") else self.expression())
        self.subscript_depth = outer
        self.expect("]")
        is_mask = (
            self.text.is_query and isinstance(node, Column) and not isinstance(bounds[0], Constant)
        )
        if isinstance(node, Column | Call) and not is_mask:
            message = "indexing is not supported; to choose rows, use ifelse() or subset="
            raise self.text.refusal(message, bracket)
        self.names.require_python(self.text, bracket)
        key = bounds[0] if len(bounds) == 1 else PythonCall("slice", bounds, form="slice")
        return python_call("__getitem__", [node, key], form="method")


def _known(escape: re.Match[str]) -> str:
    """A backslash that escapes nothing stands for itself, as in a regular expression."""
    return escape[0] if escape[1] else "\\" + escape[0]


def _is_list(node: Node) -> bool:
    if isinstance(node, Constant):
        return isinstance(node.value, list)
    return isinstance(node, PythonCall) and node.form == "list"
