"""A file is written as `open` would write it, and a failure leaves the old one whole."""

import contextlib
import errno
import os
import stat
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from rpartpy import datasets, load, rpart

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")
NOBODY = 65534


@pytest.fixture(scope="module")
def fit():
    return rpart("Species ~ .", datasets.load("iris"))


@pytest.fixture(params=["save", "post"])
def write(request, fit, tmp_path):
    """It has run once, and so needs nothing more from folders that another user cannot read."""
    verb = getattr(fit, request.param)
    verb(tmp_path / "first.svg")
    return verb


@pytest.fixture
def path():
    """In a folder that any user can reach, which pytest's own are not."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder, "tree.svg")


@contextlib.contextmanager
def without_privileges(folder):
    """Permissions do not bind root, so root hands the folder to another user and acts as them."""
    if os.geteuid() != 0:
        yield
        return
    for each in (folder, *folder.iterdir()):
        os.chown(each, NOBODY, -1)
    os.seteuid(NOBODY)
    try:
        yield
    finally:
        os.seteuid(0)


def is_written(content):
    return content.startswith((b'{"format"', b"<?xml")) and content.endswith((b"}", b"</svg>\n"))


def test_a_write_protected_file_is_refused(write, path):
    path.write_text("old")
    path.chmod(0o444)
    with without_privileges(path.parent), pytest.raises(PermissionError, match=path.name):
        write(path)
    assert path.read_text() == "old" and list(path.parent.iterdir()) == [path]


def test_a_write_protected_folder_allows_only_its_old_files(write, path):
    path.write_text("old")
    path.parent.chmod(0o555)
    with without_privileges(path.parent):
        write(path)
        with pytest.raises(PermissionError, match=r"new\.svg"):
            write(path.with_name("new.svg"))
    assert is_written(path.read_bytes())


def test_a_named_pipe_is_written_to(write, path):
    os.mkfifo(path)
    with ThreadPoolExecutor(1) as pool:
        reader = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        os.set_blocking(reader, True)
        with open(reader, "rb") as file:
            with open(path, "wb"):  # Until this closes, the reader waits for more.
                received = pool.submit(file.read)
                write(path)
            assert is_written(received.result())
    assert path.is_fifo()


def test_a_terminal_is_written_to(path):
    """A device of the test's own, which it does no harm to lose."""
    ours, theirs = os.openpty()
    with open(ours, "rb", 0) as screen, open(theirs, "wb") as terminal:
        rpart("y ~ x", {"x": [1, 2], "y": [1, 2]}).save(os.ttyname(terminal.fileno()))
        assert screen.read(9) == b'{"format"'


@pytest.mark.parametrize("old", [None, "old"])
def test_a_symbolic_link_is_followed(write, path, old):
    target = path.with_name("target")
    if old:
        target.write_text(old)
    path.symlink_to(target)
    write(path)
    assert path.is_symlink() and is_written(target.read_bytes())


def test_a_loop_of_links_and_a_folder_are_refused(fit, path):
    path.symlink_to(path)
    for place, code in ((path, errno.ELOOP), (path.parent, errno.EISDIR)):
        with pytest.raises(OSError, match=os.strerror(code)):
            fit.save(place)
    assert path.is_symlink()


def test_every_hard_link_gets_the_new_content(write, path):
    path.write_text("old" * 100_000)
    path.with_name("twin").hardlink_to(path)
    write(path)
    assert is_written(path.with_name("twin").read_bytes())


def test_a_file_keeps_its_mode_and_owner_and_gets_a_new_date(fit, path):
    for owner in {os.geteuid(), NOBODY if os.geteuid() == 0 else os.geteuid()}:
        path.write_text("old")
        path.chmod(0o640)
        os.chown(path, owner, -1)
        os.utime(path, (0, 0))
        fit.save(path)
        after = path.stat()
        assert (stat.S_IMODE(after.st_mode), after.st_uid) == (0o640, owner) and after.st_mtime > 0
        assert str(load(path)) == str(fit) and list(path.parent.iterdir()) == [path]


def test_an_open_temporary_file_gets_the_content(fit):
    with tempfile.NamedTemporaryFile() as file:
        fit.save(file.name)
        assert is_written(file.read())


@pytest.mark.parametrize("old", ["absent", "alone", "linked"])
def test_a_write_that_fails_midway_changes_nothing(write, path, old):
    import resource

    if old != "absent":
        path.write_text("old")
    if old == "linked":
        path.with_name("twin").hardlink_to(path)
    before = {each: each.read_bytes() for each in path.parent.iterdir()}
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(OSError, match=os.strerror(errno.EFBIG)), contextlib.ExitStack() as stack:
        stack.callback(resource.setrlimit, resource.RLIMIT_FSIZE, limits)
        resource.setrlimit(resource.RLIMIT_FSIZE, (500, limits[1]))
        write(path)
    assert {each: each.read_bytes() for each in path.parent.iterdir()} == before
