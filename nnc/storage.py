"""Named arrays and a description, to one safetensors file and back. See docs/file-format.md."""

from __future__ import annotations

import json
import os
import shutil
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, NoReturn, TypeAlias

import numpy as np
import safetensors.numpy

from nnc.engine import Array
from nnc.errors import FileFormatError, InputTypeError, TooLargeError

FilePath: TypeAlias = str | os.PathLike[str]

VERSION = 1
_LENGTH_BYTES, _CHECKSUM_BYTES = 8, 4
_LONGEST_HEADER = 100_000_000  # safetensors' own limit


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
            description = json.loads(json.loads(header)["__metadata__"]["nnc"])
            version = description.pop("version")
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            refuse("is not a file that nnc saved, or its header is damaged or cut short")
        if type(version) is not int or version < 1:
            refuse("is damaged: it has no format version")
        if version > VERSION:
            refuse(f"has format version {version}, newer than this nnc reads ({VERSION}); upgrade")
        content = start + header + file.read()
    covered, checksum = memoryview(content)[:-_CHECKSUM_BYTES], content[-_CHECKSUM_BYTES:]
    if zlib.crc32(covered) != int.from_bytes(checksum, "little"):
        refuse("is damaged or cut short: its checksum does not match")
    try:
        arrays = safetensors.numpy.load(content)
    except (safetensors.SafetensorError, KeyError, ValueError) as error:
        refuse(f"is not a valid safetensors file: {error}")
    if arrays.pop("checksum", np.empty(0)).tobytes() != checksum:
        refuse("does not end with its checksum")
    return description, arrays
