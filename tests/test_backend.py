"""The choice of engine, the environment's overrides, and a light import."""

import pickle
from importlib import import_module

import pytest
from support import data, random_network, run_python

import nnc

WITHOUT_EXTENSION = "import sys; sys.modules['nnc._native'] = None\n"
PRINT = "import nnc; print(nnc.info()[{!r}])"


def test_the_extension_is_built():
    import_module("nnc._native")
    result = run_python(PRINT.format("backend"))
    assert (result.stdout.strip(), result.stderr) == ("native", "")


def test_info():
    assert nnc.info().keys() == {"backend", "isa", "threads", "version"}
    assert nnc.info()["version"] == nnc.__version__


def test_falls_back_with_one_warning_that_says_why():
    code = "import nnc\nfor _ in range(2): print(nnc.Network([2, 1]).backend)"
    result = run_python(WITHOUT_EXTENSION + code, PYTHONWARNINGS="always")
    assert result.stdout.split() == ["reference"] * 2
    assert result.stderr.count("FallbackWarning") == 1
    assert "import of nnc._native halted" in result.stderr


def test_asking_for_the_reference_needs_no_extension():
    result = run_python(WITHOUT_EXTENSION + PRINT.format("backend"), NNC_BACKEND="reference")
    assert (result.stdout.strip(), result.stderr) == ("reference", "")


@pytest.mark.parametrize(
    ("code", "variables"),
    [
        ("import nnc", {"NNC_BACKEND": "native"}),
        ("import nnc; nnc.Network([2, 1], backend='native')", {}),
    ],
)
def test_asking_for_a_missing_extension_is_an_error(code, variables):
    assert (
        "native backend was asked for" in run_python(WITHOUT_EXTENSION + code, **variables).stderr
    )


def test_a_native_pickle_opens_without_the_extension(tmp_path):
    net, path = random_network(dtype="float64", backend="native"), tmp_path / "net"
    net.step(*data())
    path.write_bytes(pickle.dumps(net))
    code = f"""import pathlib, pickle
net = pickle.loads(pathlib.Path({str(path)!r}).read_bytes())
net.step([1, 2, 3, 4], 0)
print(net.loss([1, 2, 3, 4], 0))"""
    net.step([1, 2, 3, 4], 0)
    found = float(run_python(WITHOUT_EXTENSION + code).stdout)
    assert found == pytest.approx(net.loss([1, 2, 3, 4], 0), rel=1e-12)


@pytest.mark.parametrize(
    ("variables", "key", "expected"),
    [
        ({"NNC_ISA": "portable"}, "isa", "portable"),
        ({"NNC_NUM_THREADS": "3", "OMP_NUM_THREADS": "1"}, "threads", "3"),
        ({"OMP_NUM_THREADS": "1,4"}, "threads", "1"),
        ({"OMP_NUM_THREADS": "0", "NNC_ISA": ""}, "backend", "native"),
    ],
)
def test_overrides(variables, key, expected):
    assert run_python(PRINT.format(key), **variables).stdout.strip() == expected


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("NNC_BACKEND", "gpu"),
        ("NNC_ISA", "sse"),
        ("NNC_NUM_THREADS", "0"),
        ("NNC_NUM_THREADS", "x"),
    ],
)
def test_impossible_values_even_without_the_extension(name, value):
    result = run_python(WITHOUT_EXTENSION + "import nnc", **{name: value})
    assert f"Error: {name} must be" in result.stderr


def test_an_instruction_set_that_this_cpu_lacks():
    absent = "avx2" if "neon" in import_module("nnc._native").supported_isas() else "neon"
    assert "On this CPU, NNC_ISA must be" in run_python("import nnc", NNC_ISA=absent).stderr


def test_set_num_threads():
    code = "import nnc; nnc.set_num_threads(3); print(nnc.info()['threads'])"
    assert run_python(code).stdout.strip() == "3"
    with pytest.raises(nnc.InputError, match="at least 1"):
        nnc.set_num_threads(0)


def test_training_imports_nothing_heavy():
    code = """import sys, numpy
before = set(sys.modules)
import nnc
nnc.Network([2, 1]).fit([[0, 1]], [1])
print(*{name.split(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)"""
    loaded = run_python(code).stdout.split()
    assert [name for name in loaded if "cython" not in name] == ["nnc"]


def test_every_public_name_exists():
    assert set(nnc.__all__) <= set(dir(nnc))
    assert all(hasattr(nnc, name) for name in nnc.__all__)
    assert not hasattr(nnc, "nonsense")


def test_help_and_import_star_need_no_extra():
    absent = "import sys; sys.modules.update(dict.fromkeys(['sklearn', 'onnx', 'matplotlib']))\n"
    result = run_python(absent + "from nnc import *; import nnc, pydoc; pydoc.render_doc(nnc)")
    assert (result.returncode, result.stderr) == (0, "")
