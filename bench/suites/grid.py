"""Eight networks and Fashion-MNIST: training, one row and 4,096 rows."""

import math
import sys
from collections.abc import Iterator

from bench.cases import FASHION, GRID, Case
from bench.compare import compare, three_jobs
from bench.contenders import PEERS
from bench.options import Options
from bench.report import Table


def run(options: Options) -> Iterator[Table]:
    cases = list(GRID)
    if FASHION.is_dir():
        cases.append(Case((784, 128, 10), "relu", "softmax", 64, fashion=True))
    else:
        print(f"Fashion-MNIST is left out: no {FASHION}; set NNC_FASHION_MNIST", file=sys.stderr)
    tables = [
        t._replace(rivals=(*PEERS, "reference"), patience=math.inf) for t in three_jobs(cases)
    ]
    return compare(tables, options)
