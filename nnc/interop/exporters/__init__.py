"""A network or a model as C source, or as an ONNX graph."""

from importlib.util import find_spec
from typing import Any

from nnc.interop.exporters.c_export import export_c
from nnc.storage import FilePath

__all__ = ["export_c", "export_onnx"]


def export_onnx(model: Any, path: FilePath) -> None:
    """Write a `Network`, a `Model` or a fitted estimator as an ONNX graph.

    A network has the input "input", `(rows, inputs)` of its own type, and the output "output".

    A model has an input `(rows, 1)` named for each column that it uses: strings for a category, and
    otherwise float64, with NaN for a missing value and dates as seconds since 1970. It gives
    "label" and "probabilities", or for a regression "values".
    """
    if find_spec("onnx") is None:
        raise ImportError("export_onnx needs the package onnx: pip install onnx")
    from nnc.interop.exporters.onnx_export import write_onnx

    write_onnx(model, path)
