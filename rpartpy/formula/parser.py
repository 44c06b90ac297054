"""Parsing the tokens of one expression into its syntax tree, with R's precedence.

Python's own parser cannot serve: it has no `%in%`, `%%` or `1:3`, and binds `&` more tightly than a
comparison. Python's spellings of the operators are read too, and become R's.

>>> from rpartpy.formula.nodes import format_tree
>>> from rpartpy.formula.tokens import tokenize
>>> text = FormulaText("x ** 2 > 1 & g %in% 1:3")
>>> print(format_tree(parse_expression(text, tokenize(text), Names({"x", "g"}, {}))))
&(>(^(x, 2), 1), %in%(g, table=:(start=1, to=3)))
"""

import ast
import re
from collections.abc import Sequence
from typing import Any

from .names import Names
from .nodes import Call, Column, Constant, Node, PythonCall, call, count_nodes
from .tokens import FormulaText, Token, unquote
from .user_code.calls import python_call

MOST_TOKENS = 1000
MOST_DEPTH = 200

# From the loosest binding to the tightest. A token that is no operator has precedence 0.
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
# A backslash and what follows it. The group matches only if Python knows that escape.
_ESCAPE = re.compile(r"""\\(?:([\\'"abfnrtvxuUN0-3])|.)""")
_END = ""  # the text of the token that the parser adds after the last


def parse_expression(text: FormulaText, tokens: Sequence[Token], names: Names) -> Node:
    """Return the written tree of `tokens`, which must make one whole expression of `text`."""
    if len(tokens) > MOST_TOKENS:
        limit = f"an expression may have at most {MOST_TOKENS} names, numbers and signs"
        raise text.error_at(limit, tokens[0], tokens[-1])
    parser = _Parser(text, tokens, names)
    tree = parser.expression()
    parser.expect(_END)
    return tree


def name_in_q(tokens: Sequence[Token]) -> str | None:
    """Return the column's name if these tokens are patsy's `Q("name")`, and otherwise None."""
    if len(tokens) != 4:
        return None
    function, opening, name, closing = tokens
    if (function.text, opening.text, closing.text) != ("Q", "(", ")"):
        return None
    if name.kind == "number":
        return name.text
    if name.kind == "string":
        return re.sub(r"""\\(["'\\])""", r"\1", name.text.lstrip("rR")[1:-1])
    return None


class _Parser:
    """A precedence-climbing parser.

    Each method that is named for a piece of grammar consumes that piece and returns its node.
    """

    def __init__(self, text: FormulaText, tokens: Sequence[Token], names: Names) -> None:
        self.text = text
        self.names = names
        self.tokens = [*tokens, Token("end", _END, tokens[-1].end, 0)]
        self.position = 0  # of the next token
        self.depth = 0  # of nested calls of `expression`
        self.slice_depth: int | None = None  # the depth of brackets where ":" makes a slice

    @property
    def next(self) -> Token:
        return self.tokens[self.position]

    @property
    def previous(self) -> Token:
        return self.tokens[self.position - 1]

    @property
    def last(self) -> Token:
        """The last token that the user typed."""
        return self.tokens[-2]

    def take(self) -> Token:
        """Consume the next token, and return it."""
        self.position += 1
        return self.previous

    def accept(self, text: str) -> bool:
        """Consume the next token if it reads `text`, and return whether it did."""
        if self.next.text != text:
            return False
        self.take()
        return True

    def expect(self, text: str) -> None:
        """Consume the next token, which must read `text`."""
        if not self.accept(text):
            hint = "; to compare, write ==" if self.next.text == "=" else ""
            token = self.last if self.next.text == _END else self.next
            raise self.text.error_at(f"{token.text!r} cannot stand here{hint}", token)

    def next_precedence(self) -> int:
        if self.next.text == ":" and self.next.depth == self.slice_depth:
            return 0
        return _PRECEDENCE.get(self.next.text, 0)

    def expression(self, above: int = 0) -> Node:
        """Parse operands, and the operators between them whose precedence is over `above`."""
        self.depth += 1
        if self.depth > MOST_DEPTH:
            raise self.text.error_at(f"operators may nest at most {MOST_DEPTH} deep", self.previous)
        left = self.unary()
        while self.next_precedence() > above:
            if self.next_precedence() == _COMPARISON:
                left = self.comparisons(left)
            else:
                left = self.binary(left)
        self.depth -= 1
        return left

    def binary(self, left: Node) -> Node:
        """Parse an operator and its right operand."""
        sign = self.take().text
        precedence = _PRECEDENCE[sign]
        # Powers group from the right, so the right operand may hold another.
        right = self.expression(_SIGN if precedence == _POWER else precedence)
        if sign == ":":
            return call(":", start=left, to=right)
        if sign == "%in%":
            return call("%in%", left, table=right)
        return call(_R_SPELLINGS.get(sign, sign), left, right)

    def comparisons(self, left: Node) -> Node:
        """Parse one comparison or a chain. As in Python, `a < x < b` is `a < x & x < b`."""
        chain, right = self.comparison(left)
        while self.next_precedence() == _COMPARISON:
            sign = self.next
            test, right = self.comparison(right)
            chain = call("&", chain, test)
            # An inner operand stands in two tests, so chains within chains double without end.
            if count_nodes(chain) > 2 * MOST_TOKENS:
                raise self.text.error_at("join these comparisons with &", sign)
        return chain

    def comparison(self, left: Node) -> tuple[Node, Node]:
        """Parse a comparison's sign and right operand. Returns the comparison, and that operand."""
        sign = self.take()
        if sign.text == "not":
            self.expect("in")
        if self.text.typed.startswith("<-", sign.start):
            message = "'<-' is not supported; to compare with a negative number, write '< -'"
            raise self.text.error_at(message, sign, self.next)
        right = self.expression(_COMPARISON)
        if sign.text not in ("in", "not"):
            return call(sign.text, left, right), right

        if isinstance(left, Constant) and isinstance(right, Column):
            # pandas would test each row, and R would give one answer for all the rows.
            raise self.text.error_at("write the column first, as in g in ['a', 'b']", sign)
        is_member = call("%in%", left, table=right)
        if sign.text == "not":
            return call("!", is_member), right
        return is_member, right

    def unary(self) -> Node:
        """Parse an operand, with any signs or negations before it."""
        is_python_not = self.next.text == "not" and "not" not in self.names.columns
        if is_python_not or self.next.text == "!":
            self.take()
            return call("!", self.expression(_NOT))
        if self.accept("~"):
            return call("!", self.expression(_SIGN))
        if self.accept("+"):
            return call("*", 1, self.expression(_SIGN))
        if not self.accept("-"):
            return self.postfix()

        operand = self.expression(_SIGN)
        if isinstance(operand, Constant) and type(operand.value) is int:
            # It stays an integer, for x.shift(-1). Only a float can be R's -0.
            return Constant(-0.0 if operand.value == 0 else -operand.value)
        return call("-", operand)

    def postfix(self) -> Node:
        """Parse an atom, with any attributes, method calls and subscripts after it."""
        node = self.atom()
        while True:
            if self.next.kind == "name" and self.next.text.startswith("."):
                token = self.take()
                node = self.attributes(node, token.text.split(".")[1:], token)
            elif self.next.text == "[":
                node = self.subscript(node)
            else:
                return node

    def atom(self) -> Node:
        """Parse a name, a call, a literal, or something in brackets."""
        token = self.next
        name = name_in_q(self.tokens[self.position : self.position + 4])
        if name is not None:
            self.position += 4
            return self.names.column(self.text, token, name)

        self.take()
        if token.kind == "quoted":
            return self.names.column(self.text, token, unquote(token))
        if token.kind == "name":
            return self.name_or_call(token)
        if token.kind in ("number", "string"):
            return self.literal(token)
        if token.text == "[":
            items, _ = self.arguments("]", allow_names=False)
            return python_call("list", items, form="list")
        if token.text == "(":
            items, _ = self.arguments(")", allow_names=False)
            has_trailing_comma = self.tokens[self.position - 2].text == ","
            if len(items) == 1 and not has_trailing_comma:
                return items[0]
            return python_call("tuple", items, form="tuple")
        if token.text == _END:
            raise self.text.error_at("a value must follow this", self.last)
        raise self.text.error_at(f"{token.text!r} needs a value on its left", token)

    def literal(self, token: Token) -> Constant:
        read = _read_string if token.kind == "string" else _read_number
        try:
            return Constant(read(token.text))
        except (SyntaxError, ValueError, OverflowError):
            raise self.text.error_at(f"this {token.kind} cannot be read", token) from None

    def name_or_call(self, token: Token) -> Node:
        """Parse what follows the name `token`, which has been consumed."""
        is_called = self.next.text == "("
        node, attributes = self.names.resolve(self.text, token, is_called)
        if attributes or not is_called:
            return self.attributes(node, attributes, token)
        self.expect("(")
        operands, options = self.arguments(")")
        try:
            return self.names.apply(node, operands, options)
        except TypeError as error:
            raise self.text.error_at(str(error), token, self.previous) from None

    def attributes(self, node: Node, names: Sequence[str], token: Token) -> Node:
        """Read these attributes of `node` in turn. The last is a method if a bracket follows."""
        for count, name in enumerate(names, 1):
            self.names.require_python(self.text, token)
            if not name.isidentifier():
                raise self.text.error_at("a name must follow each dot", token)
            if count == len(names) and self.accept("("):
                operands, options = self.arguments(")")
                node = python_call(name, [node, *operands], options, form="method")
            else:
                node = python_call(name, [node], form="attribute")
        return node

    def arguments(
        self, closing: str, allow_names: bool = True
    ) -> tuple[list[Node], dict[str, Node]]:
        """Parse up to and including the `closing` bracket. Returns the unnamed, and the named."""
        unnamed: list[Node] = []
        named: dict[str, Node] = {}
        while not self.accept(closing):
            is_named = self.next.kind == "name" and self.tokens[self.position + 1].text == "="
            if allow_names and is_named:
                name = self.take()
                self.expect("=")
                if name.text in named:
                    raise self.text.error_at("this argument is given twice", name)
                named[name.text] = self.expression()
            else:
                unnamed.append(self.expression())
            if self.next.text != closing:
                self.expect(",")
        return unnamed, named

    def subscript(self, node: Node) -> Node:
        """Parse Python's indexing, as in `name.str[0]` or `name.str[:2]`.

        A column or a built-in's result may not be indexed, since R would count from 1.
        """
        bracket = self.take()
        outer_slice_depth = self.slice_depth
        self.slice_depth = bracket.depth + 1
        bounds = [self.slice_bound()]
        while self.accept(":"):
            bounds.append(self.slice_bound())
        self.slice_depth = outer_slice_depth
        self.expect("]")

        if isinstance(node, Column | Call):
            message = "indexing is not supported; to choose rows, use ifelse() or subset="
            raise self.text.error_at(message, bracket)
        self.names.require_python(self.text, bracket)
        key = bounds[0] if len(bounds) == 1 else PythonCall("slice", bounds, form="slice")
        return python_call("__getitem__", [node, key], form="method")

    def slice_bound(self) -> Node:
        return Constant(None) if self.next.text in (":", "]") else self.expression()


def _read_string(text: str) -> Any:
    """Read a quoted string. A backslash that escapes nothing stays, as in the pattern "\\d"."""

    def double_if_unknown(escape: re.Match[str]) -> str:
        return escape[0] if escape[1] else "\\" + escape[0]

    is_raw = text[0] in "rR"
    return ast.literal_eval(text if is_raw else _ESCAPE.sub(double_if_unknown, text))


def _read_number(text: str) -> int | float:
    """Read a number. Plain digits stay an integer if they fit in 64 bits, as they may be a code."""
    digits = text.removesuffix("L").replace("_", "")
    if "x" in digits.lower():
        return float(int(digits, 16))
    if digits.isdigit() and float(digits) < 2**64:
        return int(digits)
    return float(digits)
