"""Every example runs as a script, and asserts its own results. The docs show what they make."""

import os
import re
import subprocess
import sys
from importlib.util import find_spec

import pytest
from support import source_tree

ROOT = source_tree()
SCRIPTS = sorted((ROOT / "examples").rglob("*.py"))
PAGES = "\n".join((ROOT / "docs" / name).read_text("utf-8") for name in ("lessons.md", "jobs.md"))
IMPORTS_TORCH = re.compile(r"^\s*(import|from) torch\b", re.M)


def output_in_the_docs(script):
    """Return the blocks of output in the section that links to a script."""
    sections = [section for section in PAGES.split("\n## ") if f"/{script.name})" in section]
    return re.findall(r"```text\n(.*?)```", "".join(sections), re.S)


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.stem)
def test_it_runs(script, tmp_path):
    source = script.read_text("utf-8")
    if IMPORTS_TORCH.search(source) and not find_spec("torch"):
        pytest.skip("PyTorch is not installed")
    variables = {"MPLBACKEND": "agg", "TMPDIR": str(tmp_path), "PYTHONIOENCODING": "utf-8"}
    result = subprocess.run(
        [sys.executable, script],
        cwd=tmp_path,
        env=os.environ | variables,
        capture_output=True,
        encoding="utf-8",
        timeout=300,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert "Warning" not in result.stderr
    assert result.stdout
    for block in output_in_the_docs(script):
        assert block in result.stdout
    for picture in re.findall(r'savefig\("(.*?)"', source):
        assert (tmp_path / picture).stat().st_size
        assert f"(images/{picture})" in PAGES


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.stem)
def test_the_docs_link_to_it(script):
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    path = script.relative_to(ROOT).as_posix()
    assert any(path in page.read_text("utf-8") for page in pages)
