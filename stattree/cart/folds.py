"""Folds for cross-validation, drawn as R draws them after `set.seed`."""

import numbers
from functools import cache

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from stattree.cart.kernels.shuffling import draw
from stattree.data.formulas.frame import ModelFrame
from stattree.errors import StattreeError

Folds = NDArray[np.int32]
DEFAULT_SEED = 1


def check_seed(seed: object) -> int:
    if not (isinstance(seed, numbers.Real) and abs(float(seed)) < 2**31 and seed % 1 == 0):
        raise StattreeError(f"seed must be a whole number below 2^31, as in R, not {seed!r}.")
    return int(float(seed))


@cache
def seeding_steps() -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
    """R's generator starts from the words `factors * seed + shifts`, which wrap at 2^32."""
    # R seeds by the steps x -> 69069 x + 1, here in closed form.
    powers = np.uint32(69069) ** np.arange(676, dtype=np.uint32)
    return powers[52:], powers[:-1].cumsum(dtype=np.uint32)[51:]


def r_folds(n_rows: int, n_folds: int, seed: int) -> Folds:
    """R's `set.seed(seed); sample(rep(1:n_folds, length.out = n_rows))`."""
    factors, shifts = seeding_steps()
    key = factors * np.uint32(seed % 2**32) + shifts
    generator = np.random.MT19937(0)
    generator.state = {"bit_generator": "MT19937", "state": {"key": key, "pos": len(key)}}

    pool = np.arange(n_rows, dtype=np.int32) % min(n_folds, n_rows) + 1
    drawn, left, unused = np.empty_like(pool), n_rows, np.empty(0, np.uint64)
    while left:
        stream = np.concatenate((unused, generator.random_raw(min(2 * left + 8, 1 << 15))))
        left, used = draw(pool, drawn, left, stream)
        unused = stream[used:]
    return drawn


def given_folds(labels: ArrayLike, frame: ModelFrame) -> Folds:
    """Number the user's labels from 1. They are for every row, or for the retained ones."""
    if np.shape(labels) not in ((frame.n_rows,), (len(frame.kept),)):
        raise StattreeError(
            f"xval must be a number of folds, or one label for each of the {frame.n_rows:,} rows, "
            f"but its shape is {np.shape(labels)}."
        )
    values = np.asarray(labels)
    codes, found = pd.factorize(
        values[frame.kept] if len(values) == frame.n_rows else values, sort=True
    )
    if (codes < 0).any():
        raise StattreeError(f"xval has no fold label for {(codes < 0).sum():,} of the rows.")
    if len(found) < 2:
        raise StattreeError("xval puts every row in one fold, which leaves no rows to fit on.")
    return codes.astype(np.int32) + 1
