"""Opens a saved network or model."""

from __future__ import annotations

from typing import TYPE_CHECKING

from nnc import options, storage
from nnc.backend import engine_of
from nnc.errors import FileFormatError, TooLargeError
from nnc.network import Network
from nnc.saving.networks import read_learner

if TYPE_CHECKING:
    from nnc.model import Model


def load(
    path: storage.FilePath, *, training_state: bool = True, backend: str | None = None
) -> Network | Model:
    """Return the `Network` or `Model` that `save` wrote. No code in the file is run.

    A network goes on training exactly where it stood, if it was saved with its training state and
    that is asked for here.

    Raises:
        FileFormatError: The file is damaged, cut short, not a model's, or of a newer version.
        OSError: It cannot be read.
    """
    training_state = options.flag("training_state", training_state)
    engine_of(backend)  # a wrong name is not the file's fault
    description, arrays = storage.read(path)
    try:
        if "columns" not in description:
            return Network.from_learner(read_learner(description, arrays, training_state, backend))
        from nnc.model import Model
        from nnc.saving.models import read_parts

        return Model(*read_parts(description, arrays), backend=backend)
    except TooLargeError:
        raise
    except storage.MALFORMED as error:
        reason = f"it has no {error}" if isinstance(error, KeyError) else error
        raise FileFormatError(
            f"{path} does not hold a model that can be built: {reason}"
        ) from error
