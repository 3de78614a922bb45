"""The C library, and a place for a file."""

import os
import sys

import pytest
from library import Library
from subjects import run, tool

import nnc


@pytest.fixture(scope="session")
def library_path(tmp_path_factory):
    """The shared library that NNC_LIBRARY names, or one built as users of the wheel are told to."""
    if os.environ.get("NNC_LIBRARY"):
        return os.environ["NNC_LIBRARY"]
    if sys.platform == "win32":
        pytest.skip("NNC_LIBRARY does not name the C library's DLL")
    path = tmp_path_factory.mktemp("library") / "libnnc.so"
    flags = "-shared", "-fPIC", "-Og", f"-I{nnc.get_include()}"
    run(tool("cc"), *flags, *nnc.get_sources(), "-lm", "-pthread", "-o", path)
    return path


@pytest.fixture(scope="session")
def library(library_path):
    return Library(library_path)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.safetensors"
