"""Draw the images in this folder afresh, from the code in the README and the page on pictures."""

import contextlib
import re
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
from PIL import Image

FOLDER = Path(__file__).resolve().parent
PIXELS_PER_INCH = 125


def run_examples(page):
    names = {"__name__": "manual"}
    for code in re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M):
        exec(code, names)


plt.switch_backend("Agg")
plt.rcParams["savefig.dpi"] = 300
with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
    run_examples(FOLDER.parent.parent / "README.md")
    plt.figure(plt.get_fignums()[0]).savefig("lowbwt.png")
    run_examples(FOLDER.parent / "pictures.md")
    for path in Path().glob("*.png"):
        with Image.open(path) as image:
            size = [round(side * PIXELS_PER_INCH / image.info["dpi"][0]) for side in image.size]
            small = image.convert("RGB").resize(size, Image.Resampling.LANCZOS)
        small.quantize(256, Image.Quantize.MAXCOVERAGE).save(FOLDER / path.name, optimize=True)
