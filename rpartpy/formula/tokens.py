"""A formula's words, and errors that point at one."""

import re
from typing import NamedTuple

MOST_NESTING = 30
_CONTEXT = 60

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
_CLOSERS = {"(": ")", "[": "]"}
_REMEDIES = {
    "$": "name the column alone, as in x for d$x",
    "&&": "write &, which works row by row",
    "||": "write |, which works row by row",
    "::": "name the function alone, without its package",
}


class Token(NamedTuple):
    kind: str
    text: str
    start: int
    depth: int  # of brackets; a bracket itself counts as outside

    @property
    def end(self) -> int:
        return self.start + len(self.text)


class Text(NamedTuple):
    """What the user typed, and the words that open each error about it."""

    typed: str
    heading: str = "formula"

    @property
    def is_query(self) -> bool:
        """Whether it is `subset` or `weights`, which take all that a pandas query does."""
        return self.heading != "formula"

    def refusal(self, message: str, first: Token, last: Token | None = None) -> ValueError:
        """An error with carets under the tokens from `first` to `last`."""
        begin = max(first.start - _CONTEXT, 0)
        end = min((last or first).end, first.start + _CONTEXT)
        line = re.sub(r"\s", " ", self.typed[begin : end + _CONTEXT])
        carets = " " * (first.start - begin) + "^" * (end - first.start)
        return ValueError(f"{self.heading}: {message}\n    {line}\n    {carets}")


def tokenize(text: Text) -> list[Token]:
    tokens: list[Token] = []
    opened: list[Token] = []
    for match in _TOKEN.finditer(text.typed):
        if match.lastgroup == "comment":
            continue
        word, is_closer = match[0], match[0] in (")", "]")
        token = Token(match.lastgroup or "", word, match.start(), len(opened) - is_closer)
        tokens.append(token)
        if token.kind in ("unsupported", "other"):
            remedy = f"; {_REMEDIES[word]}" if word in _REMEDIES else ""
            raise text.refusal(f"{word!r} is not supported{remedy}", token)
        if is_closer and (not opened or _CLOSERS[opened.pop().text] != word):
            raise text.refusal("this bracket closes nothing", token)
        if word in _CLOSERS:
            opened.append(token)
            if len(opened) > MOST_NESTING:
                raise text.refusal(f"brackets may nest at most {MOST_NESTING} deep", token)
    if opened:
        raise text.refusal("this bracket is never closed", opened[-1])
    return tokens


def column_name(token: Token) -> str:
    return re.sub(r"\\([`\\])", r"\1", token.text[1:-1]) if token.kind == "quoted" else token.text
