"""Pictures of networks and their training, on matplotlib. Each takes `ax=` and returns it."""

from importlib.util import find_spec

if find_spec("matplotlib") is None:
    raise ImportError("nnc.plot needs matplotlib: pip install matplotlib")

from nnc.plot.boundary import decision_boundary
from nnc.plot.curves import gradient_flow, history
from nnc.plot.diagram import network
from nnc.plot.tiles import weights

__all__ = ["decision_boundary", "gradient_flow", "history", "network", "weights"]
