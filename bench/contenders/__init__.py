"""nnc and its peers, a module each.

A module has a function for each job that it can do, named as in `bench.cases.Job`. That takes a
`Problem`, and yields an `Entry` for each way to do it that may be the fastest, or none.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

PEERS = ("jax", "torch", "sklearn", "onnxruntime", "numpy", "numba")
TITLES = {
    "jax": "JAX",
    "torch": "PyTorch",
    "sklearn": "scikit-learn",
    "onnxruntime": "ONNX Runtime",
    "numpy": "NumPy",
    "numba": "Numba",
}


def unchanged(value: Any) -> Any:
    return value


class Entry(NamedTuple):
    """`call(load(X))` does the job. `load` is timed only where X needs converting.

    `read` turns what `call` returned into what is checked: the layers after training, the layers'
    gradients, the outputs, or the outputs and their Jacobian.
    """

    call: Callable[[Any], Any]
    load: Callable[[Any], Any] = unchanged
    read: Callable[[Any], Any] = unchanged
