"""Dense networks from ONNX, PyTorch and scikit-learn.

Each importer runs its source on a `Signal`, a stand-in for the rows that records what is done to
it as a `chain` of steps. `spelling` knows activations that take several operators, and `fold` turns
the chain into layers. Whatever has no place in a chain is refused where it happens.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from nnc.interop.importers.errors import MalformedModelError, UnsupportedModelError
from nnc.interop.importers.fold import fold

if TYPE_CHECKING:
    import torch

    from nnc.interop.importers.onnx_file import Source
    from nnc.model import Model
    from nnc.network import Network

__all__ = [
    "MalformedModelError",
    "UnsupportedModelError",
    "from_onnx",
    "from_sklearn",
    "from_torch",
]


def from_onnx(path: Source) -> Network | Model:
    """Return the dense network in an ONNX file. It takes rows: the graph's input, flattened.

    The result is a `Model` if the graph has class labels, a scaler, an input for each column, or a
    centring too large to fold into the weights. Otherwise it is a `Network`.

    Args:
        path: A path; or, without external data, the bytes, an open file or a `ModelProto`.

    Raises:
        UnsupportedModelError: It names the node that nnc cannot compute exactly.
        MalformedModelError: The file is damaged.
    """
    from nnc.interop.importers.onnx_import import trace_onnx

    return fold(trace_onnx(path))


def from_torch(
    module: torch.nn.Module, *, input_shape: Sequence[int] | None = None
) -> Network | Model:
    """Return what a module computes in `eval()` mode. The module stays as it is.

    The result is a `Network`, unless the module centres its input by too much to fold into the
    weights: then it is a `Model`. Either takes rows, which are the module's input flattened.

    Args:
        module: Any module whose `forward` takes one tensor and returns one.
        input_shape: The shape of one example, if `forward` does not take a batch of flat rows.

    Raises:
        UnsupportedModelError: It names the layer that nnc cannot compute exactly.
    """
    from nnc.interop.importers.torch_import import trace_torch

    return fold(trace_torch(module, input_shape))


def from_sklearn(estimator: Any) -> Network | Model:
    """Return what a fitted `MLPClassifier` or `MLPRegressor` of scikit-learn's computes.

    It may be in a pipeline with scalers, a `TransformedTargetRegressor` or a parameter search.
    The result is a `Model`, unless there are no labels, column names or scalers: then a `Network`.

    Raises:
        UnsupportedModelError: It names the step that nnc cannot compute exactly.
    """
    from nnc.interop.importers.sklearn_import import trace_sklearn

    return fold(trace_sklearn(estimator))
