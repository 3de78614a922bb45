"""Why an import is refused."""

from nnc.errors import InputError


class UnsupportedModelError(InputError):
    """The source computes something that no dense network of nnc's computes exactly."""


class MalformedModelError(InputError):
    """The source is damaged, contradicts itself, or does not run on rows of the shape tried."""
