"""Named arrays and a description, to one safetensors file and back. See docs/file-format.md."""

import json
import os
import shutil
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, NoReturn

import numpy as np

from nnc.engine import Array
from nnc.errors import FileFormatError, InputTypeError, TooLargeError

type FilePath = str | os.PathLike[str]

VERSION = 1
_LENGTH_BYTES, _CHECKSUM_BYTES = 8, 4
_LONGEST_HEADER = 100_000_000  # safetensors' own limit
_TYPES = {"U8": "u1", "F32": "<f4", "F64": "<f8"}

# What comes of using JSON that has another form than was expected.
MALFORMED = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError)


def as_path(path: FilePath) -> Path:
    """Return a path, which may have been given as bytes too."""
    try:
        return Path(os.fsdecode(path))
    except TypeError:
        raise InputTypeError(f"expected a path, not {type(path).__name__}") from None


@contextmanager
def replacing(path: FilePath) -> Iterator[BinaryIO]:
    """Yield a new file, which takes the place of any at `path` only once it is whole on disk."""
    path = as_path(path)
    if path.exists() and not path.is_file():  # a device or a pipe must not be replaced
        with path.open("wb") as file:
            yield file
        return
    target = path.resolve()
    temporary = target.with_name(f".nnc-{os.urandom(8).hex()}.tmp")
    try:
        with temporary.open("xb") as file:
            if target.exists():
                shutil.copymode(target, temporary)
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
    except OSError as error:
        if error.errno is not None and error.filename in (None, str(temporary)):
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise
    finally:
        temporary.unlink(missing_ok=True)


def write(path: FilePath, description: Mapping[str, Any], arrays: Mapping[str, Array]) -> None:
    """Write float arrays, with a description that JSON can hold."""
    import safetensors.numpy

    # One key, as safetensors writes several in a random order.
    text = json.dumps({"version": VERSION, **description}, separators=(",", ":"), allow_nan=False)
    # It writes an array's memory as it lies, and the narrowest type last.
    tensors = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    tensors["checksum"] = np.zeros(_CHECKSUM_BYTES, np.uint8)
    try:
        covered = memoryview(safetensors.numpy.save(tensors, {"nnc": text}))[:-_CHECKSUM_BYTES]
    except safetensors.SafetensorError as error:
        raise TooLargeError(f"the model's names do not fit in a file: {error}") from None
    if int.from_bytes(covered[:_LENGTH_BYTES], "little") > _LONGEST_HEADER:
        raise TooLargeError(f"the model's names take more than {_LONGEST_HEADER:,} bytes")
    with replacing(path) as file:
        file.write(covered)
        file.write(zlib.crc32(covered).to_bytes(_CHECKSUM_BYTES, "little"))


def _views(entries: Mapping[str, Any], data: Array) -> dict[str, Array]:
    """Return the tensors where they lie. safetensors' copies would double the time to load."""
    arrays, used = {}, 0
    for name, entry in sorted(entries.items(), key=lambda item: item[1]["data_offsets"]):
        (start, end), dtype = entry["data_offsets"], np.dtype(_TYPES[entry["dtype"]])
        if (
            not used == start < end <= len(data)
            or start % dtype.itemsize
            or min(entry["shape"]) < 1
        ):
            raise ValueError(f"the tensor {name!r} is out of place")
        arrays[name], used = data[start:end].view(dtype).reshape(entry["shape"]), end
    name, checksum = arrays.popitem()
    if (name, checksum.dtype, checksum.size, used) != (
        "checksum",
        "u1",
        _CHECKSUM_BYTES,
        len(data),
    ):
        raise ValueError("it does not end with its checksum")
    return arrays


def read(path: FilePath) -> tuple[dict[str, Any], dict[str, Array]]:
    """Return the description and the arrays of a file that is whole and of a known version."""
    path = as_path(path)

    def refuse(reason: str) -> NoReturn:
        raise FileFormatError(f"{path} {reason}") from None

    with path.open("rb") as file:
        start = file.read(_LENGTH_BYTES)
        length = int.from_bytes(start, "little")
        header = file.read(length) if length <= _LONGEST_HEADER else b""
        try:
            entries = json.loads(header.decode())
            description = json.loads(entries.pop("__metadata__")["nnc"])
            version = description.pop("version")
        except MALFORMED:
            refuse("is not a file that nnc saved, or its header is damaged or cut short")
        if type(version) is not int or version < 1:
            refuse("is damaged: it has no format version")
        if version > VERSION:
            refuse(f"has format version {version}, newer than this nnc reads ({VERSION}); upgrade")
        # NumPy's memory comes in huge pages, so it fills much sooner than bytes do.
        data = np.fromfile(file, np.uint8) if file.seekable() else np.frombuffer(file.read(), "u1")
    found = zlib.crc32(data[:-_CHECKSUM_BYTES].data, zlib.crc32(start + header))
    if found.to_bytes(_CHECKSUM_BYTES, "little") != data[-_CHECKSUM_BYTES:].tobytes():
        refuse("is damaged or cut short: its checksum does not match")
    try:
        return description, _views(entries, data)
    except MALFORMED as error:
        refuse(f"has a wrong header: {error}")
