"""Running folds and refits side by side."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numba

Item = TypeVar("Item")
Answer = TypeVar("Answer")

# Each thread has its own working space, so past this memory grows faster than speed.
_MOST_THREADS = 16


def thread_count() -> int:
    """The usable cores, or NUMBA_NUM_THREADS where that is set."""
    wanted = int(numba.config.NUMBA_NUM_THREADS)
    return wanted if "NUMBA_NUM_THREADS" in os.environ else min(wanted, _MOST_THREADS)


def map_in_threads(
    function: Callable[[Item], Answer], items: Iterable[Item], *, is_worth_it: bool = True
) -> list[Answer]:
    """`map`, with answers in order. On an error or Ctrl-C, work not yet begun is dropped."""
    if not is_worth_it or thread_count() == 1:
        return list(map(function, items))
    pool = ThreadPoolExecutor(thread_count())
    try:
        return list(pool.map(function, items))
    finally:
        pool.shutdown(cancel_futures=True)
