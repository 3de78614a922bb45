"""The API page names everything that is public, and nothing that is not there."""

import inspect
import re

import pytest
from support import source_tree

import nnc

PAGE = (source_tree() / "docs/api.md").read_text("utf-8")
PUBLIC = {name: getattr(nnc, name) for name in (*nnc.__all__, "MLPClassifier", "MLPRegressor")}
PUBLIC |= {f"plot.{name}": getattr(nnc.plot, name) for name in nnc.plot.__all__}
CLASSES = [name for name, value in PUBLIC.items() if inspect.isclass(value)]


def code_in(text):
    return " ".join(re.findall(r"`([^`]+)`", text))


def members_of(cls):
    """Return the public attributes that nnc's own classes define."""
    own = [base for base in cls.__mro__ if base.__module__.startswith("nnc")]
    names = {name for base in own for name in (*vars(base), *inspect.get_annotations(base))}
    # scikit-learn adds a set_*_request method for each method that takes metadata.
    return {name for name in names if not re.fullmatch(r"_.*|set_\w+_request", name)}


def test_every_public_name_is_there():
    code = code_in(PAGE)
    assert [name for name in PUBLIC if not re.search(rf"(?<![\w.]){name}\b", code)] == []


@pytest.mark.parametrize("name", CLASSES)
def test_every_member_is_in_a_section_that_names_its_class(name):
    sections = [code_in(section) for section in PAGE.split("\n## ")]
    code = " ".join(section for section in sections if re.search(rf"\b{name}\b", section))
    assert members_of(PUBLIC[name]) - set(re.findall(r"\w+", code)) == set()


def test_each_call_in_a_first_column_exists_and_takes_those_arguments():
    """A call that starts with a dot is a method of the class in its section's heading."""
    checked = 0
    for section in PAGE.split("\n## "):
        owner = re.search(r"`(\w+)`", section.partition("\n")[0])
        first_cells = " ".join(re.findall(r"^\| (.*?) \|", section, re.M))
        for path, arguments in re.findall(r"`([\w.]+)\(([^`]*)\)`", first_cells):
            function = nnc
            for part in (owner[1] + path if path.startswith(".") else path).split("."):
                function = getattr(function, part)
            named = set(re.findall(r"(?:^|, )(\w+)", arguments))
            assert named <= set(inspect.signature(function).parameters), path
            checked += 1
    assert checked > 40
