"""Reading and writing a model's file."""

import base64
import json
import os
import secrets
import shutil
from pathlib import Path
from typing import Any

from ..base.checks import brief
from .state import FORMAT, VERSION


def _as_text(value: Any) -> str:
    """The bytes of a packed column. Whatever else JSON lacks is refused."""
    if isinstance(value, bytes):
        return base64.b64encode(value).decode("ascii")
    rule = "levels and constants that are numbers, text, dates or intervals"
    raise TypeError(f"a model file can hold only {rule}; got {brief(value)}. Use pickle instead.")


def write_file(state: dict[str, Any], path: str | os.PathLike[str]) -> None:
    """Write beside the old file and then take its place, so that a failure leaves it whole."""
    text = json.dumps(state, allow_nan=False, separators=(",", ":"), default=_as_text)
    target = Path(path).resolve()
    draft = target.with_name(f".{secrets.token_hex(8)}.tmp")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"path must be in a folder that exists; got {str(path)!r}")
    try:
        with draft.open("x", encoding="utf-8") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)


def read_file(path: str | os.PathLike[str]) -> dict[str, Any]:
    try:
        state = json.loads(Path(path).read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(
            f"{path} is damaged, or is not a model file: it is not JSON ({error})"
        ) from None
    if not isinstance(state, dict) or state.get("format") != FORMAT:
        raise ValueError(f"{path} is damaged, or is not a model file: its format is not {FORMAT!r}")
    return state


def check_version(state: dict[str, Any], source: Any) -> None:
    version = state.get("version")
    if type(version) is not int or version < 1:
        raise ValueError(f"{source} is damaged: its format version is {brief(version)}")
    if version > VERSION:
        raise ValueError(
            f"{source} has format version {version}, which is newer than this release reads "
            f"({VERSION}). Upgrade rpartpy."
        )
