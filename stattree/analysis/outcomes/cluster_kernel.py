"""The cluster sums of every node, in one compiled pass."""

import numpy as np
from numpy.typing import NDArray

from stattree.cart.kernels.compiler import entry
from stattree.stats.intervals import Floats

Codes = NDArray[np.int64]


@entry
def add_cluster_products(
    parent: Codes,
    cluster: Codes,
    where: Codes,
    y: Floats,
    e: Floats,
    products: Floats,
    running: Floats,
    touched: Codes,
) -> None:
    """Fill `products`, which has a row for each node and a column for each of `CLUSTER_SUMS`.

    `running` is three rows of zeros: the present cluster's y, e and rows in each node.
    """
    ys, es, rows, count = running[0], running[1], running[2], 0
    for row in range(len(y)):
        node = where[row]
        while True:
            ys[node] += y[row]
            es[node] += e[row]
            rows[node] += 1
            if rows[node] == 1:
                touched[count] = node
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
            ys[node], es[node], rows[node] = 0.0, 0.0, 0.0
        count = 0
