"""Dense neural networks that train and run at the CPU's limit."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from nnc.backend import __version__, info, set_num_threads
from nnc.errors import (
    DivergenceError,
    FallbackWarning,
    FileFormatError,
    InputError,
    InputTypeError,
    NumericOverflowError,
    TooLargeError,
)
from nnc.history import History
from nnc.losses import Huber, Quantile
from nnc.network import Network
from nnc.optimizers import LBFGS, SGD, Adam
from nnc.results import Forward, Gradients
from nnc.schedules import (
    CosineDecay,
    ExponentialDecay,
    InverseScaling,
    LinearDecay,
    Schedule,
    StepDecay,
)

if TYPE_CHECKING:
    # These three are not in __all__, so that `import *` and `help` need no extra.
    from nnc import plot as plot
    from nnc.estimators import MLPClassifier as MLPClassifier
    from nnc.estimators import MLPRegressor as MLPRegressor
    from nnc.fitting import fit_model
    from nnc.interop.exporters import export_c, export_onnx
    from nnc.interop.importers import (
        MalformedModelError,
        UnsupportedModelError,
        from_onnx,
        from_sklearn,
        from_torch,
    )
    from nnc.loading import load
    from nnc.model import Model
    from nnc.sources import get_include, get_sources
    from nnc.tables.errors import TableError, TableWarning
    from nnc.verification import Report, check_gradients, verify

# Names whose modules are imported on first use. Each is repeated above for type checkers.
_LAZY = {
    "MLPClassifier": "nnc.estimators",
    "MLPRegressor": "nnc.estimators",
    "Model": "nnc.model",
    "TableError": "nnc.tables.errors",
    "TableWarning": "nnc.tables.errors",
    "fit_model": "nnc.fitting",
    "MalformedModelError": "nnc.interop.importers",
    "UnsupportedModelError": "nnc.interop.importers",
    "from_onnx": "nnc.interop.importers",
    "from_sklearn": "nnc.interop.importers",
    "from_torch": "nnc.interop.importers",
    "export_c": "nnc.interop.exporters",
    "export_onnx": "nnc.interop.exporters",
    "load": "nnc.loading",
    "get_include": "nnc.sources",
    "get_sources": "nnc.sources",
    "Report": "nnc.verification",
    "check_gradients": "nnc.verification",
    "verify": "nnc.verification",
}

__all__ = [
    "LBFGS",
    "SGD",
    "Adam",
    "CosineDecay",
    "DivergenceError",
    "ExponentialDecay",
    "FallbackWarning",
    "FileFormatError",
    "Forward",
    "Gradients",
    "History",
    "Huber",
    "InputError",
    "InputTypeError",
    "InverseScaling",
    "LinearDecay",
    "MalformedModelError",
    "Model",
    "Network",
    "NumericOverflowError",
    "Quantile",
    "Report",
    "Schedule",
    "StepDecay",
    "TableError",
    "TableWarning",
    "TooLargeError",
    "UnsupportedModelError",
    "__version__",
    "check_gradients",
    "export_c",
    "export_onnx",
    "fit_model",
    "from_onnx",
    "from_sklearn",
    "from_torch",
    "get_include",
    "get_sources",
    "info",
    "load",
    "set_num_threads",
    "verify",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name == "plot":
            return import_module("nnc.plot")
        if name not in _LAZY:
            raise AttributeError(f"module 'nnc' has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(_LAZY[name]), name)
        return value

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
