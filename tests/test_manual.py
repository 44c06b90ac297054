"""The manual's code runs, and prints what the block marked `text` beneath it shows.

The manual also lists all its pages, and all the public names.
"""

import re
import runpy

import pytest

import rpartpy
import rpartpy.sklearn

from .support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "vignettes").glob("*.md"))]
EXAMPLE = re.compile(r"^```python\n(.*?)^```\n(?:\n?```text\n(.*?)^```\n)?", re.S | re.M)


def words(text):
    return [line.split() for line in text.strip().splitlines()]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_page(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text(encoding="utf-8"), {"__name__": "manual"}
    for code, shown in EXAMPLE.findall(text):
        exec(code, names)
        printed = capsys.readouterr().out
        assert not shown or words(printed) == words(shown)
    assert [
        link
        for link in re.findall(r'(?:\]\(|src=")([\w./]+)[)"#]', text)
        if not (page.parent / link).exists()
    ] == []


def test_the_readmes_first_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(ROOT / "vignettes" / "low_birthweight.py"))
    assert capsys.readouterr().out.count("gamma: 0.") == len(list(tmp_path.rglob("*.png"))) == 4


def test_the_reference_has_each_public_name_once():
    text = (ROOT / "vignettes" / "reference.md").read_text(encoding="utf-8")
    modules = (rpartpy, rpartpy.sklearn)
    public = [f"{module.__name__}.{name}" for module in modules for name in module.__all__]
    assert sorted(re.findall(r"^::: (\S+)$", text, re.M)) == sorted(public)


@pytest.mark.parametrize(
    ("contents", "entry"), [("README.md", "](vignettes/{})"), (".mkdocs.yml", "- {}\n")]
)
def test_every_page_is_listed(contents, entry):
    text = (ROOT / contents).read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if entry.format(page.name) not in text] == []
