"""Both readers refuse the same damaged and inconsistent files."""

import ctypes
import errno
import json

import numpy as np
import pytest
from library import BAD_FILE, CANNOT_READ, NEWER_FILE, OK, TOO_LARGE, StatusError
from subjects import fitted, rewritten, sealed
from support import random_network

import nnc
from nnc.tables.columns import Column
from nnc.tables.targets import Target


def small_network():
    net = random_network((1, 1))
    net.step([1.0], [1.0])
    return net


def small_model():
    columns = [Column("c", "category", categories=("a",), aliases=(("A", 0),))]
    layers = nnc.Network([1, 1], output="sigmoid").architecture._replace(inputs=(columns[0].input,))
    return nnc.Model(columns, Target.of_labels(np.array([0, 1])), layers, [[1, 2]])


def content_of(model, path):
    model.save(path)
    return path.read_bytes()


def assert_refused(content, path, library, statuses=(BAD_FILE,), error=nnc.FileFormatError):
    path.unlink(missing_ok=True)  # ext4 flushes a file that is overwritten
    path.write_bytes(content)
    with pytest.raises(error):
        nnc.load(path)
    assert library.status_of(content) in statuses
    with pytest.raises(StatusError) as caught:
        library.load(path)
    assert caught.value.args[0] in statuses


@pytest.mark.parametrize("make", [small_network, small_model])
def test_every_truncation_and_every_flipped_bit(make, path, library):
    content = content_of(make(), path)
    assert library.status_of(content) == OK
    assert_refused(content + b"\0", path, library)
    for place in range(len(content)):
        assert_refused(content[:place], path, library)
        for bit in range(8):
            flipped = bytearray(content)
            flipped[place] ^= 1 << bit
            assert_refused(bytes(flipped), path, library, (BAD_FILE, NEWER_FILE))


@pytest.mark.parametrize("inputs", [2645, 2646, 2647, 4694, 4695, 4696, 30001])
def test_the_checksum_holds_around_the_edges_of_its_blocks(inputs, path, library):
    content = content_of(random_network((inputs, 1)), path)
    assert library.status_of(content) == OK
    for place in range(len(content) - 4 * inputs, len(content), 997):
        flipped = content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :]
        assert library.status_of(flipped) == BAD_FILE


def edit_at(where, value):
    """Return an edit that sets, or with ... removes, a dotted place in the description."""

    def edit(description, arrays):
        *parents, last = (int(key) if key.isdigit() else key for key in where.split("."))
        for key in parents:
            description = description[key]
        if value is ...:
            del description[last]
        else:
            description[last] = value

    return edit


@pytest.mark.parametrize(
    ("where", "value"),
    [
        *(("version", value) for value in (..., 0, -1, "1", 1.0, True)),
        *((name, ...) for name in ("network", "columns", "target", "network.inputs")),
        *((name, None) for name in ("network", "columns", "target", "network.inputs")),
        *(("network.dtype", value) for value in ("float64", "float16", "f4", ...)),
        *(("network.sizes.1", value) for value in (0, -9, 8, 9.0, "9", ...)),
        *(("network.activations.0", value) for value in ("softmax", "swish", 1, ...)),
        ("network.activations.2", "linear"),
        *(("network.inputs.0.categories", value) for value in (2, -3, 3.0, "3")),
        ("network.inputs.0.unheard_of", 1),
        ("network.inputs.1.flags_missing", 1),
        ("network.inputs.0.embedded", True),
        ("network.inputs.1.embedded", False),
        ("network.inputs.2", []),
        ("network.inputs", []),
        *(("columns.0.kind", value) for value in ("number", "colour", ...)),
        ("columns.1.kind", "category"),
        ("columns.1.notation", "roman"),
        ("columns.1", ...),
        *(("columns.0.categories", value) for value in (["a"], [1, 2, 3], "abc", ...)),
        *(("columns.0.aliases", v) for v in ([["x", 3]], [["x", -1]], [[0, 0]], [["x"]], 7)),
        *(("target.task", value) for value in ("regression", "multiclass", "ranking", ...)),
        *(("target.labels", value) for value in (["one"], [0, 1], "ab", ...)),
    ],
    ids=str,
)
def test_a_wrong_description_under_a_right_checksum(where, value, path, library):
    content = content_of(fitted("binary"), path)
    assert_refused(rewritten(content, edit_at(where, value)), path, library)


@pytest.mark.parametrize("name", ["parameters", "column_scaling", "target_scaling"])
def test_a_wrong_tensor_under_a_right_checksum(name, path, library):
    content = content_of(fitted("multiclass"), path)

    def poisoned(array, place, value):
        array.flat[place] = value
        return array

    changes = [
        lambda a: poisoned(a, 1, np.nan),
        lambda a: poisoned(a, -1, -np.inf),
        lambda a: a[:, 1:].copy(),
        lambda a: a[:0],
        lambda a: a.ravel(),
        lambda a: a[None],
        lambda a: np.ones_like(a, np.float16),
        lambda a: a.astype({4: np.float64, 8: np.float32}[a.itemsize]),
    ]
    for change in changes:
        edited = rewritten(content, lambda _, a, change=change: a.update({name: change(a[name])}))
        assert_refused(edited, path, library)
    assert_refused(rewritten(content, lambda _, arrays: arrays.pop(name)), path, library)


@pytest.mark.parametrize("sizes", [[2**24, 2**24], [2**32 + 1, 1], [1] * 1026], ids=len)
def test_sizes_past_the_limits(sizes, path, library):
    layers = {"dtype": "float32", "sizes": sizes, "activations": ["relu"] * (len(sizes) - 1)}
    content = rewritten(content_of(small_network(), path), edit_at("network", layers))
    assert_refused(content, path, library, (TOO_LARGE,), nnc.TooLargeError)


def test_a_newer_version(path, library):
    content = rewritten(content_of(small_network(), path), edit_at("version", 2))
    assert_refused(content, path, library, (NEWER_FILE,))


def with_header(content, change):
    end = 8 + int.from_bytes(content[:8], "little")
    header = change(content[8:end].decode()).encode()
    return sealed(len(header).to_bytes(8, "little") + header + content[end:])


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("[0,8]", "[8,16]"),
        lambda text: text.replace("[0,8]", "[0,99999999999999999999999]"),
        lambda text: text.replace("[1,2]", "[4294967296,4294967296]"),
        lambda text: text.replace('"checksum"', '"other"'),
        lambda text: text.replace('"shape"', '"x":' + "[" * 10**5 + "]" * 10**5 + ',"shape"', 1),
        lambda text: text.rstrip() + "x",
    ],
)
def test_a_wrong_header_under_a_right_checksum(change, path, library):
    content = content_of(small_network(), path)
    assert_refused(with_header(content, change), path, library)


def test_a_header_may_be_spaced_and_ordered_in_any_way(path, library):
    def respell(text):
        return json.dumps(json.loads(text), indent=1, sort_keys=True)

    path.write_bytes(with_header(content_of(small_model(), path), respell))
    assert library.load(path).run([[0]]) == pytest.approx(nnc.load(path).predict_proba([["a"]]))


def test_c_says_why_it_could_not_read(tmp_path, library):
    for path, cause in ((tmp_path / "absent", errno.ENOENT), (tmp_path, errno.EISDIR)):
        with pytest.raises(StatusError, match=str(CANNOT_READ)):
            library.load(path)
        assert ctypes.get_errno() == cause
