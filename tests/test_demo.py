"""The README's demo."""

import re

from support import run_python, source_tree

ROOT = source_tree()


def test_the_digits_demo():
    result = run_python((ROOT / "examples/digits.py").read_text("utf-8"))
    assert (result.returncode, result.stderr) == (0, "")
    assert float(re.search(r"accuracy: ([\d.]+)%", result.stdout)[1]) > 96
    assert "rows: ok" in result.stdout
