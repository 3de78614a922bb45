"""The demo, and the code in the pages about networks, run as written."""

import re

import pytest
from support import run_python, source_tree

ROOT = source_tree()


@pytest.mark.parametrize("page", ["networks.md", "verification.md"])
def test_code_in_the_docs(page):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.S)
    assert blocks
    exec("\n".join(blocks), {})


def test_the_digits_demo():
    result = run_python((ROOT / "examples/digits.py").read_text("utf-8"))
    assert (result.returncode, result.stderr) == (0, "")
    assert float(re.search(r"accuracy: ([\d.]+)%", result.stdout)[1]) > 96
    assert "rows: ok" in result.stdout
