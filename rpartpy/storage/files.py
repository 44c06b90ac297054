"""Reading and writing a model's file, which holds its state as JSON."""

import base64
import errno
import json
import os
import secrets
import shutil
import stat
from pathlib import Path
from typing import Any

from ..base.checks import brief
from .from_r import is_from_r, state_from_r
from .migration import FORMAT

# What a system says where a file may be written but not replaced: its folder is write-protected,
# or the file is mounted on its own, as in a container.
_CANNOT_REPLACE = (errno.EACCES, errno.EPERM, errno.EROFS, errno.EBUSY)


def read_file(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Return the state that a file holds, ours or R's. Only its "format" is checked."""
    content = Path(path).read_bytes()
    if is_from_r(content):
        return state_from_r(content, path)
    try:
        state = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise ValueError(
            f"{path} is damaged, or is not a model file: it is not JSON ({error})"
        ) from None
    if not isinstance(state, dict) or state.get("format") != FORMAT:
        raise ValueError(f"{path} is damaged, or is not a model file: its format is not {FORMAT!r}")
    return state


def write_file(state: dict[str, Any], path: str | os.PathLike[str]) -> None:
    """Write a state as JSON, with the bytes of its packed columns in base64.

    Those are set aside and put in afterwards, in place of a marker. The encoder would spend a third
    of a forest's save in searching them for characters to escape.
    """
    marker = secrets.token_hex(16)
    columns = []

    def set_aside(value: Any) -> str:
        if not isinstance(value, bytes):
            rule = "levels and constants that are numbers, text, dates or intervals"
            raise TypeError(
                f"a model file can hold only {rule}; got {brief(value)}. Use pickle instead."
            )
        columns.append(value)
        return marker

    text = json.dumps(state, allow_nan=False, separators=(",", ":"), default=set_aside)
    first, *others = text.split(marker)
    content = bytearray(first.encode())  # It grows in place, so a large file is held only once.
    for column, following in zip(columns, others, strict=True):
        content += base64.b64encode(column)
        content += following.encode()
    write_safely(path, content)


def write_safely(path: str | os.PathLike[str], content: bytes | bytearray) -> None:
    """Write as ``open(path, "wb")`` would, but leave any old file whole if that fails.

    The safest way is to write a draft and rename it, which survives even a crash. Where the draft
    could not pass for the old file, that is overwritten instead, and put back on an error.
    """
    target = Path(os.path.realpath(path))
    try:
        old = os.stat(path)
    except FileNotFoundError:
        old = None
    if old is None:
        if not target.parent.is_dir():
            raise FileNotFoundError(f"path must be in a folder that exists; got {str(path)!r}")
        try:
            _replace(target, content, None)
        except PermissionError as error:  # It names the draft.
            raise PermissionError(error.errno, error.strerror, os.fspath(path)) from None
    elif not stat.S_ISREG(old.st_mode):  # a pipe or a device
        Path(path).write_bytes(content)
    else:
        open(path, "ab").close()  # Renaming would pay no heed to write protection.
        # An empty file is usually one that its maker holds open, such as a temporary file.
        is_shared = old.st_nlink != 1 or old.st_size == 0
        if is_shared or not _replace(target, content, old):
            _overwrite(Path(path), content)


def _replace(target: Path, content: bytes | bytearray, old: os.stat_result | None) -> bool:
    """Write a draft beside `target`, and rename it. `old` describes the file there, if any.

    Returns False, having changed nothing, if a draft cannot take the old file's place and owner.
    """
    draft = target.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            if old is not None:
                new = draft.stat()
                if (new.st_uid, new.st_gid) != (old.st_uid, old.st_gid):
                    return False
                shutil.copystat(target, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except OSError as error:
        if old is not None and error.errno in _CANNOT_REPLACE:
            return False
        raise
    finally:
        if draft.exists():
            draft.unlink()
    return True


def _overwrite(path: Path, content: bytes | bytearray) -> None:
    """Write into the file itself, and put its old content back on an error or an interrupt."""
    old_content = path.read_bytes()
    try:
        _write_from_start(path, content)
    except BaseException:
        _write_from_start(path, old_content)
        raise


def _write_from_start(path: Path, content: bytes | bytearray) -> None:
    # The file is cut to length last, so that even a full disk keeps room for the old content.
    with path.open("r+b") as file:
        file.write(content)
        file.truncate()
        os.fsync(file.fileno())
