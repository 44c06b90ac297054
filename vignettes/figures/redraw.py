"""Draw the images in this folder afresh, from the code of the pages that show them."""

import contextlib
import re
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
from PIL import Image

FOLDER = Path(__file__).resolve().parent
PIXELS_PER_INCH = 125


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)


def save_first_picture(page, name):
    exec(examples(page)[0], {})
    plt.savefig(name)


plt.switch_backend("Agg")
plt.rcParams["savefig.dpi"] = 300
with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
    save_first_picture(FOLDER.parent.parent / "README.md", "cars.png")
    save_first_picture(FOLDER.parent / "ordinal_trees.md", "lowbwt.png")
    exec("\n".join(examples(FOLDER.parent / "pictures.md")), {"__name__": "manual"})
    exec("\n".join(examples(FOLDER.parent / "ordinal_study.md")), {"__name__": "manual"})
    for path in Path().glob("*.png"):
        with Image.open(path) as image:
            size = [round(side * PIXELS_PER_INCH / image.info["dpi"][0]) for side in image.size]
            small = image.convert("RGB").resize(size, Image.Resampling.LANCZOS)
        small.quantize(256, Image.Quantize.MAXCOVERAGE).save(FOLDER / path.name, optimize=True)
