"""What the exporters take."""

from typing import Any

from nnc.errors import InputError
from nnc.model import Model
from nnc.network import Network
from nnc.unwrap import unwrap


def exportable(model: Any) -> Network | Model:
    """Return a model, or a network that has no input stage."""
    inner = unwrap(model)
    if isinstance(inner, Network) and inner.architecture.inputs is not None:
        raise InputError("this network is a member of a Model; export the Model instead")
    return inner
