"""The errors that users meet. Each is a `ValueError`."""


class InputError(ValueError):
    """An argument or a value in the data is wrong. Nothing was changed."""


class InputTypeError(InputError, TypeError):
    """An argument has the wrong type."""


class TooLargeError(InputError, MemoryError):
    """A network is past the limits, or past this machine's memory."""


class NumericOverflowError(ValueError, OverflowError):
    """Finite inputs led to a value that the network's type cannot hold."""


class DivergenceError(ValueError, FloatingPointError):
    """The loss or the weights exploded. The network keeps its last finite weights."""


class FallbackWarning(RuntimeWarning):
    """The C extension did not load, so the slow reference engine runs in its place."""


class FileFormatError(ValueError):
    """A file is damaged, cut short, not a model's, or of a newer format version."""
