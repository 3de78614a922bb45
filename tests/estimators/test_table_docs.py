"""The code in the pages about tables and estimators runs as written."""

import re

import pytest
from support import source_tree


def run_page(name):
    page = (source_tree() / "docs" / name).read_text("utf-8")
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.S)), names := {})
    return names


def test_tables():
    names = run_page("tables.md")
    assert names["model"].predict(names["flat"]) == pytest.approx(1500, rel=0.05)
    assert names["model"].jacobian(names["flat"])[0, 1] == pytest.approx(30, rel=0.2)


def test_sklearn():
    names = run_page("sklearn.md")
    assert names["classifier"].score(names["X"], names["y"]) > 0.95
