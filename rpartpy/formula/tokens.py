"""A formula's words, and errors that point at one."""

import re
from typing import NamedTuple

MOST_NESTING = 30
_CONTEXT = 60

_TOKEN = re.compile(
    r"""(?P<name>(?:[^\W\d]|\.(?!\d))[\w.\u0300-\u036f\u0900-\u0dff]*)
    |(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?(?![\w.]))
    |(?P<quoted>`(?:[^`\\]|\\.)*`)
    |(?P<string>"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*')
    |(?P<unsupported><-|->|&&|\|\||<<|>>|//|%[^%\s]*%)
    |(?P<sign>\*\*|[<>=!]=|[-+*/^<>=&|~,:()\[\]])
    |(?P<other>\w+|\S)""",
    re.VERBOSE,
)
_CLOSERS = {"(": ")", "[": "]"}


class Token(NamedTuple):
    kind: str
    text: str
    start: int
    depth: int  # of brackets; a bracket itself counts as outside

    @property
    def end(self) -> int:
        return self.start + len(self.text)


def refusal(source: str, first: Token, last: Token, message: str) -> ValueError:
    """An error with carets under the faulty text."""
    begin, end = max(first.start - _CONTEXT, 0), min(last.end, first.start + _CONTEXT)
    line = re.sub(r"\s", " ", source[begin : end + _CONTEXT])
    carets = " " * (first.start - begin) + "^" * (end - first.start)
    return ValueError(f"formula: {message}\n    {line}\n    {carets}")


def tokenize(source: str) -> list[Token]:
    tokens: list[Token] = []
    opened: list[Token] = []
    for match in _TOKEN.finditer(source):
        text, is_closer = match[0], match[0] in (")", "]")
        token = Token(match.lastgroup or "", text, match.start(), len(opened) - is_closer)
        tokens.append(token)
        if token.kind in ("unsupported", "other"):
            raise refusal(source, token, token, f"{text!r} is not supported")
        if is_closer and (not opened or _CLOSERS[opened.pop().text] != text):
            raise refusal(source, token, token, "this bracket closes nothing")
        if text in _CLOSERS:
            opened.append(token)
            if len(opened) > MOST_NESTING:
                raise refusal(
                    source, token, token, f"brackets may nest at most {MOST_NESTING} deep"
                )
    if opened:
        raise refusal(source, opened[-1], opened[-1], "this bracket is never closed")
    return tokens


def column_name(token: Token) -> str:
    return re.sub(r"\\([`\\])", r"\1", token.text[1:-1]) if token.kind == "quoted" else token.text
