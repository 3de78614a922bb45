"""nnc on its NumPy engine. It is a column of its own, and no peer."""

from functools import partial

from bench.contenders import nnc

fit = partial(nnc.fit, backend="reference")
predict = partial(nnc.predict, backend="reference")
