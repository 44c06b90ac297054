"""Hooks for mkdocs, by which pages that are written for the repository also serve in the site."""

import re
from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).resolve().parents[2]
# The pages that lie outside vignettes/, and their names in the site.
OUTSIDE = {
    "README.md": "index.md",
    "CHANGELOG.md": "changelog.md",
    "datasets/README.md": "datasets.md",
}


def on_files(files, config):
    """Add the pages that lie outside vignettes/."""
    for source, name in OUTSIDE.items():
        files.append(File.generated(config, name, abs_src_path=str(ROOT / source)))
    return files


def on_page_markdown(markdown, **_):
    """Point links at the site's pages, which all lie in one folder, and mend the tables."""
    for source, name in OUTSIDE.items():
        markdown = markdown.replace(f"]({source}", f"]({name}")
        markdown = markdown.replace(f"](../{source}", f"]({name}")
    markdown = markdown.replace("](vignettes/", "](")
    # In a table, GitHub needs a backslash before a | in code. Here the backslash would show.
    return re.sub(r"^\|.*", lambda row: row[0].replace(r"\|", "|"), markdown, flags=re.M)
