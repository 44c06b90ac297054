"""From one term as an R user types it, to Python that patsy can evaluate.

Every name becomes a placeholder, so that a column's name is never read as code, and `^` becomes
`**`. What Python would read otherwise than R does is refused.
"""

import inspect
import re
import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any

import numpy as np

from .frames import suggestion
from .functions import CONSTANTS, FUNCTIONS, STANDARDISERS
from .tokens import Token, column_name, refusal

MOST_TOKENS = 1000
_COMPARISONS = {"<", ">", "<=", ">=", "==", "!="}
_OURS = {*FUNCTIONS, *STANDARDISERS}


@dataclass
class Rewritten:
    """Python code, and what each of its placeholders stands for."""

    code: str = ""
    columns: dict[str, str] = field(default_factory=dict)
    ours: dict[str, str] = field(default_factory=dict)
    aliases: dict[str, str] = field(default_factory=dict)  # such as np.log, for one of ours
    borrowed: dict[str, str] = field(default_factory=dict)  # the names of the caller's objects
    objects: dict[str, Any] = field(default_factory=dict)  # and those objects, by name


def rewrite(
    source: str, tokens: Sequence[Token], columns: Collection[str], namespace: Mapping[str, Any]
) -> Rewritten:
    if len(tokens) > MOST_TOKENS:
        limit = f"a term may have at most {MOST_TOKENS} names, numbers and signs"
        raise refusal(source, tokens[0], tokens[-1], limit)
    _refuse_misreadings(source, tokens)
    result, pieces, at = Rewritten(), [], 0
    while at < len(tokens):
        token, quoted = tokens[at], quoted_column(tokens[at : at + 4])
        before = tokens[at - 1].text if at else ""
        after = tokens[at + 1].text if at + 1 < len(tokens) else ""
        placeholder = piece = f"_{at}"
        if quoted is not None or token.kind == "quoted":
            name = result.columns[placeholder] = column_name(token) if quoted is None else quoted
            require_column(source, token, name, columns)
            at += 0 if quoted is None else 3
        elif token.kind != "name" or (after == "=" and token.text.isidentifier()):
            piece = "**" if token.text == "^" else token.text
        elif token.text.startswith(".") and before == ")":
            piece = token.text
        else:
            piece += _resolve(source, token, after == "(", placeholder, columns, namespace, result)
        pieces.append(piece)
        at += 1
    result.code = " ".join(pieces)
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(result.code, "<formula>", "eval")
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise refusal(source, tokens[0], tokens[-1], "this term cannot be read") from None
    return result


def quoted_column(tokens: Sequence[Token]) -> str | None:
    """The name in patsy's Q("name"), if that is what these tokens are."""
    if len(tokens) == 4 and [token.text for token in tokens[:2]] == ["Q", "("]:
        if tokens[3].text == ")" and tokens[2].kind == "number":
            return tokens[2].text
        if tokens[3].text == ")" and tokens[2].kind == "string":
            return re.sub(r"""\\(["'\\])""", r"\1", tokens[2].text[1:-1])
    return None


def require_column(source: str, token: Token, name: str, columns: Collection[str]) -> None:
    if name not in columns:
        message = (
            f"each name must be a column of data; got {name!r}, and {suggestion(name, columns)}"
        )
        raise refusal(source, token, token, message)


def _resolve(
    source: str,
    token: Token,
    is_called: bool,
    placeholder: str,
    columns: Collection[str],
    namespace: Mapping[str, Any],
    result: Rewritten,
) -> str:
    """Note what a name stands for. Returns the attributes that follow a column's name."""
    name, parts = token.text, token.text.split(".")
    if is_called and name in _OURS and not _is_redefined(namespace.get(name)):
        result.ours[placeholder] = name
        return ""
    for length in range(min(len(parts) - is_called, 20), 0, -1):
        prefix, rest = ".".join(parts[:length]), parts[length:]
        # Without a call, an attribute is more likely a misspelt dotted name.
        if prefix in columns and (is_called or not rest or rest[0] == "dt"):
            result.columns[placeholder] = prefix
            return name[len(prefix) :]
    if not is_called and name in columns:
        result.columns[placeholder] = name
        return ""
    found = CONSTANTS.get(name, namespace.get(name))
    if found is None and is_called:
        hints = "".join(f" Did you mean {hint}?" for hint in get_close_matches(name, _OURS, 1))
        hints = hints or " Define one in Python that takes whole columns, or add a column."
        raise refusal(source, token, token, f"there is no function {name!r}.{hints}")
    if found is None or not (is_called or token.depth or name in CONSTANTS or np.isscalar(found)):
        require_column(source, token, name, columns)
    if is_called and isinstance(found, np.ufunc) and found.__name__ in FUNCTIONS:
        result.ours[placeholder] = result.aliases[name] = found.__name__
    else:
        result.borrowed[placeholder], result.objects[name] = name, found
    return ""


def _is_redefined(found: Any) -> bool:
    """Whether the caller wrote a function of this name, rather than imported a namesake."""
    return inspect.isfunction(found) and not (found.__module__ or "").startswith("patsy")


def _refuse_misreadings(source: str, tokens: Sequence[Token]) -> None:
    seen: dict[int, set[str]] = {}
    for at, token in enumerate(tokens):
        previous = tokens[max(at - 1, 0)]
        follows_value = at and (previous.kind != "sign" or previous.text in (")", "]"))
        if token.text in (":", "~"):
            raise refusal(source, token, token, f"{token.text!r} is not supported inside a term")
        if token.text == "[" and follows_value:
            raise refusal(source, token, token, "indexing is not supported")
        if token.text in ("*", "**", "^") and not follows_value:
            raise refusal(source, token, token, f"{token.text!r} needs a value on its left")
        if token.text in (",", "(", "["):
            seen.pop(token.depth + (token.text != ","), None)
        elif token.text in _COMPARISONS or token.text in ("&", "|"):
            kinds = seen.setdefault(token.depth, set())
            if kinds and (token.text in _COMPARISONS or kinds != {"logic"}):
                advice = "put each comparison in brackets, as in I((x > 1) & (x < 2))"
                raise refusal(source, token, token, advice)
            kinds.add("comparison" if token.text in _COMPARISONS else "logic")
