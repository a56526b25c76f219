"""The cluster sums of every node, in one compiled pass."""

import numba
import numpy as np
from numpy.typing import NDArray

from stattree.stats.intervals import Floats

Codes = NDArray[np.int64]


@numba.njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def cluster_products(parent: Codes, cluster: Codes, where: Codes, y: Floats, e: Floats) -> Floats:
    """A row for each node, and a column for each of `CLUSTER_SUMS`."""
    size = len(parent)
    products = np.zeros((size, 12))
    ys, es = np.zeros(size), np.zeros(size)
    is_touched, touched, count = np.zeros(size, np.bool_), np.zeros(size, np.int64), 0
    for row in range(len(y)):
        node = where[row]
        while True:
            ys[node] += y[row]
            es[node] += e[row]
            if not is_touched[node]:
                is_touched[node], touched[count] = True, node
                count += 1
            if node == 0:
                break
            node = parent[node]
        if row + 1 < len(y) and cluster[row + 1] == cluster[row]:
            continue
        for place in range(count):
            node = touched[place]
            products[node, 0] += 1
            products[node, 1] += ys[node] * ys[node]
            products[node, 2] += ys[node] * es[node]
            products[node, 3] += es[node] * es[node]
            for column in (4, 8):
                whole = 0 if column == 4 else parent[node]
                products[node, column] += ys[node] * ys[whole]
                products[node, column + 1] += ys[node] * es[whole]
                products[node, column + 2] += es[node] * ys[whole]
                products[node, column + 3] += es[node] * es[whole]
        for place in range(count):
            node = touched[place]
            ys[node], es[node], is_touched[node] = 0.0, 0.0, False
        count = 0
    return products
