"""Opening a tree that was fitted in R, from the file that `saveRDS` or `save` wrote.

`parser` reads the file, and `objects` gives Python's view of what it holds. `trees` translates the
rpart object, with `formulas` for its terms. The result is a state like that of our own files, so it
meets the same checks before any kernel sees it. R's functions and rows are parsed, and dropped.
"""

import bz2
import gzip
import lzma
import re
import zlib
from typing import Any

from ..checks import Refusal, reporting_damage

_DECOMPRESSORS = {
    b"\x1f\x8b": gzip.decompress,
    b"BZh": bz2.decompress,
    b"\xfd7zXZ\x00": lzma.decompress,
}
_ZSTD = b"\x28\xb5\x2f\xfd"
# Only `save` writes the first line. X stands for binary numbers, and A for text.
_HEADER = re.compile(rb"(?P<workspace>RD[XA][23]\r?\n)?(?P<format>[XA])\r?\n")


def is_from_r(content: bytes) -> bool:
    """Whether a file starts as R's do. No JSON does."""
    return content.startswith((*_DECOMPRESSORS, _ZSTD)) or bool(_HEADER.match(content))


def state_from_r(content: bytes, source: Any) -> dict[str, Any]:
    """Return the unchecked state of the tree in one of R's files. `source` names it in errors."""
    if content.startswith(_ZSTD):
        raise ValueError(f'{source} is compressed by zstd. In R, save it with compress = "gzip".')
    with reporting_damage(source):
        content = _decompress(content)
    header = _HEADER.match(content)
    if header is None:
        raise ValueError(f"{source} is damaged, or is not a model file: R did not write it")

    try:
        from .parser import parse
        from .trees import find_tree, translate_tree
    except ImportError as error:
        raise ImportError(
            f"{source} was written by R, and opening it needs rdata: pip install 'rpartpy[r]'"
        ) from error
    try:
        with reporting_damage(source):
            saved = parse(content[header.end() :], is_text=header["format"] == b"A")
            return translate_tree(find_tree(saved, is_workspace=bool(header["workspace"])))
    except Refusal as refusal:
        raise ValueError(f"{source} cannot be opened: {refusal}") from None


def _decompress(content: bytes) -> bytes:
    for signature, decompress in _DECOMPRESSORS.items():
        if content.startswith(signature):
            try:
                return decompress(content)
            except (EOFError, zlib.error, lzma.LZMAError) as error:
                raise ValueError(f"it cannot be decompressed ({error})") from error
    return content
