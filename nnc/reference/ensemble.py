"""Several networks as one function, from raw columns to the user's units."""

from collections.abc import Sequence

import numpy as np

from nnc.engine import Array, Scaling
from nnc.reference.network import Parameters
from nnc.reference.rows import quietly, read, readable, scale


class Ensemble:
    """`offset + scale · (mean of the members' outputs)`. See `engine.Ensemble`."""

    def __init__(
        self, scaling: Scaling, members: Sequence[Parameters], scale: Array, offset: Array
    ) -> None:
        self._scaling = Scaling(*(field.copy() for field in scaling))
        self._members = tuple(members)
        self._scale, self._offset = scale.copy(), offset.copy()
        architecture = members[0].architecture
        self._columns, self._width = architecture.columns, architecture.sizes[-1]

    @quietly
    def predict(self, X: object, /) -> Array:
        X, leading = readable(X, self._columns)
        outputs = np.empty((X.shape[0], self._width))
        for rows in self._members[0].blocks(X.shape[0]):
            u = read(X, rows, self._scaling)
            mean = _mean([member.predict(u) for member in self._members])
            outputs[rows] = self._offset + self._scale * mean
        return outputs.reshape(*leading, self._width)

    @quietly
    def jacobian(self, X: object, /) -> tuple[Array, Array]:
        X, leading = readable(X, self._columns)
        outputs = np.empty((X.shape[0], self._width))
        jacobians = np.empty((*outputs.shape, self._columns))
        for rows in self._members[0].blocks(X.shape[0], self._width):
            u, du_dx = scale(self._scaling, read(X, rows))
            values, by_u = zip(*(member.block_jacobian(u) for member in self._members), strict=True)
            outputs[rows] = self._offset + self._scale * _mean(values)
            jacobians[rows] = self._scale[:, None] * _mean(by_u) * du_dx[:, None, :]
        shape = (*leading, self._width)
        return outputs.reshape(shape), jacobians.reshape(*shape, self._columns)


def _mean(arrays: Sequence[Array]) -> Array:
    return np.asarray(np.mean(arrays, axis=0, dtype=np.float64))
