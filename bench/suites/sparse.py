"""Bags of words as SciPy sparse matrices, beside scikit-learn, PyTorch and SciPy by hand."""

import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from bench import machine, timing, workers
from bench.options import Options
from bench.report import Row, Seconds, Table, against_fastest

# Columns, words in a row, and hidden units.
SHAPES = ((2_000, 20, 64), (30_000, 80, 10), (50_000, 60, 100), (2**18, 100, 32))
ROWS, BATCH, CLASSES = 2_000, 200, 4
TITLE = "Sparse rows, 1 thread"


def _documents(columns: int, words: int) -> tuple[Any, Any]:
    """Return rows of unit length whose words follow Zipf's law, and their classes."""
    from scipy.sparse import csr_matrix
    from sklearn.preprocessing import normalize

    random = np.random.default_rng(0)
    ranks = (columns ** random.random(ROWS * words)).astype(int) - 1
    places = np.arange(ROWS).repeat(words), random.permutation(columns)[ranks]
    X = normalize(csr_matrix((np.ones(len(ranks), np.float32), places), (ROWS, columns)))
    return X, (X @ random.normal(size=(columns, CLASSES))).argmax(1)


def _torch_epoch(X: Any, y: Any, units: int) -> Callable[[], None]:
    """An embedding bag and fused Adam, on batches that are cut beforehand."""
    import torch

    bag = torch.nn.EmbeddingBag(X.shape[1], units, mode="sum", include_last_offset=True)
    head, biases = torch.nn.Linear(units, CLASSES), torch.zeros(units, requires_grad=True)
    adam = torch.optim.Adam([*bag.parameters(), biases, *head.parameters()], fused=True)
    cuts = [(X[i : i + BATCH], y[i : i + BATCH]) for i in range(0, ROWS, BATCH)]
    batches = [[*map(torch.tensor, (x.indices, x.indptr, x.data, labels))] for x, labels in cuts]

    def epoch() -> None:
        for *words, labels in batches:
            adam.zero_grad()
            scores = head(torch.relu(bag(*words) + biases))
            torch.autograd.backward(torch.nn.functional.cross_entropy(scores, labels))
            adam.step()

    return epoch


def _race(columns: int, words: int, units: int, rounds: int) -> tuple[list[Row], bool]:
    """Return the times, and whether nnc predicted as SciPy did."""
    from scipy.special import softmax
    from sklearn.neural_network import MLPClassifier

    import nnc

    warnings.filterwarnings("ignore", ".*converged")
    X, y = _documents(columns, words)
    net = nnc.Network([columns, units, CLASSES], output="softmax", seed=0)
    theirs = MLPClassifier((units,), batch_size=BATCH, alpha=0)
    theirs.partial_fit(X, y, classes=range(CLASSES))
    epochs = {
        "nnc": timing.timer(lambda: net.fit(X, y, epochs=1, batch_size=BATCH, verbose=False)),
        "scikit-learn": timing.timer(theirs.partial_fit, X, y),
        "PyTorch": timing.timer(_torch_epoch(X, y, units)),
    }
    machine.flush_subnormals(True)  # to which the moments of rare words decay
    times = {"an epoch": timing.race(epochs, rounds)}
    machine.flush_subnormals(False)
    (first, second), biases = (np.ascontiguousarray(W.T) for W in net.weights), net.biases

    def by_hand(rows: Any) -> Any:
        return softmax(np.maximum(rows @ first + biases[0], 0) @ second + biases[1], axis=1)

    calls = {"nnc": net.predict, "scikit-learn": theirs.predict_proba, "SciPy": by_hand}
    for job, rows in ((f"{ROWS:,} rows", X), ("one row", X[:1])):
        times[job] = timing.race({k: timing.timer(call, rows) for k, call in calls.items()}, rounds)
    table: list[Row] = [
        {"cell": f"{columns}-{units}-{CLASSES}, {job}"}
        | {name: Seconds(seconds) for name, seconds in best.items()}
        | against_fastest(best.pop("nnc"), best)
        for job, best in times.items()
    ]
    return table, bool(np.allclose(net.predict(X), by_hand(X), atol=1e-5))


def run(options: Options) -> Iterator[Table]:
    shapes = [s for s in SHAPES if options.wants_cell(f"{s[0]}-{s[2]}-{CLASSES}")]
    if not shapes or not options.wants_table(TITLE):
        return
    results = [workers.shared(1).submit(_race, *s, options.rounds).result() for s in shapes]
    rows = [row for table, _ in results for row in table]
    faults = [] if all(same for _, same in results) else ["nnc and SciPy predict differently"]
    yield Table(TITLE, rows, [], faults, len(rows))
