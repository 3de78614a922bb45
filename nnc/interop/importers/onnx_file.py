"""Reads an ONNX file and its tensors, trusting nothing that it declares."""

import os
from pathlib import Path
from typing import IO, Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError  # type: ignore[import-untyped, unused-ignore]

from nnc.engine import Array
from nnc.errors import InputTypeError
from nnc.interop.importers.errors import MalformedModelError, UnsupportedModelError

type Source = str | os.PathLike[str] | bytes | IO[bytes] | onnx.ModelProto

_TYPES = onnx.TensorProto
FLOAT_TYPES = (_TYPES.FLOAT, _TYPES.DOUBLE, _TYPES.FLOAT16, _TYPES.BFLOAT16)


def read_model(source: Source) -> tuple[onnx.ModelProto, Path | None]:
    """Return the model without its external data, and the folder for that if there is one."""
    folder = None
    if isinstance(source, str | os.PathLike):
        folder = Path(source).absolute().parent
        source = Path(source).read_bytes()
    elif hasattr(source, "read"):
        source = source.read()
    if isinstance(source, bytes):
        try:
            source = onnx.ModelProto.FromString(source)
        except DecodeError, UnicodeDecodeError:
            raise MalformedModelError("this is no ONNX file, or it is damaged or cut off") from None
    if not isinstance(source, onnx.ModelProto):
        raise InputTypeError(
            f"from_onnx takes a path, bytes or a ModelProto, not {type(source).__name__}"
        )
    if not source.graph.output or not source.opset_import:
        raise MalformedModelError("this is no whole ONNX file: it has no outputs, or no opset")
    return source, folder


def widened(array: Array) -> Array:
    """Return 16-bit floats as float32, which holds them exactly."""
    return array.astype(np.float32) if array.dtype.name in ("float16", "bfloat16") else array


def read_tensor(tensor: onnx.TensorProto, folder: Path | None) -> Array:
    """Return the values, if they are as many as the tensor's shape says."""
    if tensor.data_location == _TYPES.EXTERNAL:
        _require_inside(tensor, folder)
        tensor = onnx.TensorProto.FromString(tensor.SerializeToString())  # reading would alter it
    try:
        if min(tensor.dims, default=0) < 0:
            raise ValueError("a size is negative")
        if not 0 < tensor.data_type <= _TYPES.BFLOAT16 or "COMPLEX" in type_name(tensor.data_type):
            raise ValueError(f"its type is {type_name(tensor.data_type)}")
        return widened(onnx.numpy_helper.to_array(tensor, str(folder or "")))
    except (ValueError, TypeError, OverflowError, onnx.checker.ValidationError) as error:
        raise MalformedModelError(f"tensor {tensor.name!r} cannot be read: {error}") from None


def type_name(code: int) -> str:
    """Return what ONNX calls an element type."""
    return _TYPES.DataType.Name(code) if code in _TYPES.DataType.values() else str(code)


def _require_inside(tensor: onnx.TensorProto, folder: Path | None) -> None:
    if folder is None:
        raise MalformedModelError(
            f"tensor {tensor.name!r} is in an external file, so from_onnx needs the model's path"
        )
    location = {entry.key: entry.value for entry in tensor.external_data}.get("location", "")
    if not isinstance(location, str) or "\0" in location:
        raise MalformedModelError(f"tensor {tensor.name!r} is in {location!r}, which is no path")
    path = Path(os.path.realpath(folder / location))
    if not path.is_relative_to(folder.resolve()):
        raise MalformedModelError(
            f"tensor {tensor.name!r} is in {location!r}, outside the model's folder"
        )
    if not os.path.isfile(path):
        raise MalformedModelError(
            f"tensor {tensor.name!r} is in the file {location!r}, which is not beside the model"
        )


def read_attribute(attribute: onnx.AttributeProto, folder: Path | None) -> Any:
    """Return an attribute as numbers, text, an array or a graph."""
    value = onnx.helper.get_attribute_value(attribute)
    if attribute.type == attribute.TENSOR:
        return read_tensor(value, folder)
    if attribute.type == attribute.SPARSE_TENSOR:
        raise UnsupportedModelError("it holds a sparse tensor")
    if attribute.type == attribute.STRINGS:
        return [text.decode() for text in value]
    return value.decode() if attribute.type == attribute.STRING else value
