"""Cutting a formula's text into tokens, and errors that point at them."""

import re
from typing import NamedTuple

MOST_NESTING = 30
_CONTEXT = 60  # characters that an error shows on each side of the fault

# The name of the group that matches becomes the token's kind. A name may hold dots, as in R, and
# the combining marks of accented and Indic scripts, which \w leaves out.
_TOKEN = re.compile(
    r"""(?P<comment>\#.*)
    |(?P<string>[rR]?(?:"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'))
    |(?P<name>@?(?:[^\W\d]|\.(?!\d))[\w.\u0300-\u036f\u0900-\u0dff]*)
    |(?P<number>(?:0[xX][0-9a-fA-F]+|(?:[0-9][0-9_]*\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
        L?(?![\w.]))
    |(?P<quoted>`(?:[^`\\]|\\.)*`)
    |(?P<unsupported>->|&&|\|\||<<|>>|::|\|>|%(?!in%)(?:[A-Za-z]+|[*>])%)
    |(?P<sign>%(?:in|/)?%|\*\*|//|[<>=!]=|[-+*/%^<>=!&|~,:()\[\]])
    |(?P<other>\w+|\S)""",
    re.VERBOSE,
)
_CLOSING_BRACKETS = {"(": ")", "[": "]"}
_REMEDIES = {
    "$": "name the column alone, as in x for d$x",
    "&&": "write &, which works row by row",
    "||": "write |, which works row by row",
    "::": "name the function alone, without its package",
}


class Token(NamedTuple):
    """One name, number, string or sign, and where it stands in the text."""

    kind: str  # "name", "quoted" (a name in backticks), "number", "string" or "sign"
    text: str
    start: int
    depth: int  # how many brackets enclose it; a bracket does not enclose itself

    @property
    def end(self) -> int:
        return self.start + len(self.text)


class FormulaText(NamedTuple):
    """A formula or an expression as the user typed it, and the words that open errors about it."""

    typed: str
    heading: str = "formula"

    def error_at(self, message: str, first: Token, last: Token | None = None) -> ValueError:
        """Return an error that shows the text, with carets under the tokens `first` to `last`.

        >>> text = FormulaText("y ~ lgo(x)")
        >>> print(text.error_at("no such function", tokenize(text)[2]))
        formula: no such function
            y ~ lgo(x)
                ^^^
        """
        line_start = max(first.start - _CONTEXT, 0)
        carets_end = min((last or first).end, first.start + _CONTEXT)
        line = re.sub(r"\s", " ", self.typed[line_start : carets_end + _CONTEXT])
        carets = " " * (first.start - line_start) + "^" * (carets_end - first.start)
        return ValueError(f"{self.heading}: {message}\n    {line}\n    {carets}")


def tokenize(text: FormulaText) -> list[Token]:
    """Cut the text into tokens, without comments. Raise for an unknown sign or unpaired bracket.

    >>> [(token.text, token.depth) for token in tokenize(FormulaText("log(x) > 1"))]
    [('log', 0), ('(', 0), ('x', 1), (')', 0), ('>', 0), ('1', 0)]
    """
    tokens: list[Token] = []
    open_brackets: list[Token] = []
    for match in _TOKEN.finditer(text.typed):
        if match.lastgroup == "comment":
            continue
        token = Token(match.lastgroup or "", match[0], match.start(), len(open_brackets))
        if token.kind in ("unsupported", "other"):
            remedy = f"; {_REMEDIES[token.text]}" if token.text in _REMEDIES else ""
            raise text.error_at(f"{token.text!r} is not supported{remedy}", token)
        if token.text in _CLOSING_BRACKETS:
            open_brackets.append(token)
            if len(open_brackets) > MOST_NESTING:
                raise text.error_at(f"brackets may nest at most {MOST_NESTING} deep", token)
        elif token.text in _CLOSING_BRACKETS.values():
            if not open_brackets or _CLOSING_BRACKETS[open_brackets[-1].text] != token.text:
                raise text.error_at("this bracket closes nothing", token)
            open_brackets.pop()
            token = token._replace(depth=len(open_brackets))
        tokens.append(token)
    if open_brackets:
        raise text.error_at("this bracket is never closed", open_brackets[-1])
    return tokens


def unquote(token: Token) -> str:
    """Return a token's text, without the backticks and escapes of a quoted name."""
    if token.kind != "quoted":
        return token.text
    return re.sub(r"\\([`\\])", r"\1", token.text[1:-1])
