"""The Python in the README and the docs runs, and their links lead somewhere.

A page's blocks run in order, in one namespace and an empty folder. A block that cannot run stands
directly under a line `<!-- not run: the reason -->`, and must only parse.
"""

import ast
import re
import textwrap
from importlib.util import find_spec

import matplotlib
import pytest
from matplotlib import pyplot
from support import source_tree

ROOT = source_tree()
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(
    r"^(?P<excuse> *<!-- not run: \S.*-->\n+)? *```py(thon)?\n(?P<code>(?s:.*?))^ *```", re.M
)
IMPORTS_TORCH = re.compile(r"^\s*(import|from) torch\b", re.M)


def run_page(page):
    text, namespace = page.read_text("utf-8"), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        # Blank lines in front make a traceback show the page's own lines.
        code = "\n" * text.count("\n", 0, block.start("code")) + textwrap.dedent(block["code"])
        tree = ast.parse(code, page)
        if block["excuse"]:
            continue
        if IMPORTS_TORCH.search(code) and not find_spec("torch"):
            pytest.skip("PyTorch is not installed, so the rest of the page did not run")
        exec(compile(tree, page, "exec"), namespace)
    return namespace


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=lambda p: p.name
)
def test_its_code_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")
    try:
        run_page(page)
    finally:
        pyplot.close("all")


def test_only_an_excused_block_is_passed_over(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "```python\na = 1\n```\n<!-- not run: it fails -->\n```python\n1 / 0\n```\n"
        "- in a list:\n  ```python\n  b = a + 1\n  ```\n"
    )
    assert run_page(page)["b"] == 2
    page.write_text("text\n\n```python\n1 / 0\n```\n")
    with pytest.raises(ZeroDivisionError) as error:
        run_page(page)
    assert error.traceback[-1].lineno + 1 == 4


def prose(page):
    return re.sub(r"(?s)```.*?```", "", page.read_text("utf-8"))


def anchors(page):
    """Return the names that GitHub gives to a page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_its_links_lead_somewhere(page):
    text = re.sub(r"`[^`]*`", "", prose(page))
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
