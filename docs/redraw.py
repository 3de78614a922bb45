"""Run the examples that draw, and put small copies of their pictures in docs/images."""

import contextlib
import runpy
import tempfile
from pathlib import Path

import matplotlib
from PIL import Image

DOCS = Path(__file__).resolve().parent

matplotlib.use("agg")
matplotlib.rcParams["savefig.dpi"] = 90
with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
    for script in sorted((DOCS.parent / "examples").rglob("*.py")):
        if "savefig" in script.read_text("utf-8"):
            print(f"--- {script.name}")
            runpy.run_path(str(script), run_name="__main__")
    for picture in Path().glob("*.png"):
        with Image.open(picture) as image:
            small = image.convert("RGB").quantize(128, Image.Quantize.FASTOCTREE)
        small.save(DOCS / "images" / picture.name, optimize=True)
