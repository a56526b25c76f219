"""Running folds and refits side by side, and stopping them on Ctrl-C."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numba
import numpy as np
from numpy.typing import NDArray

Item = TypeVar("Item")
Answer = TypeVar("Answer")
Flag = NDArray[np.uint8]

# Each thread has its own working space, so past this memory grows faster than speed.
_MOST_THREADS = 16
_NEVER_SET = np.zeros(1, np.uint8)


class _OwnFlag(threading.local):
    flag = _NEVER_SET


_own = _OwnFlag()


def thread_count() -> int:
    """The usable cores, or NUMBA_NUM_THREADS where that is set."""
    wanted = int(numba.config.NUMBA_NUM_THREADS)
    return wanted if "NUMBA_NUM_THREADS" in os.environ else min(wanted, _MOST_THREADS)


def stop_flag() -> Flag:
    """One number, which becomes 1 when this thread's work is no longer wanted.

    Python sees Ctrl-C only between compiled calls, so a long kernel polls this with `is_set`.
    """
    return _own.flag


def raise_if_stopped() -> None:
    if stop_flag()[0]:
        raise KeyboardInterrupt


def stoppable(work: Callable[[], Answer]) -> Answer:
    """Do `work` away from the main thread, which stays free to see Ctrl-C and set the flag."""
    if threading.current_thread() is not threading.main_thread():
        return work()
    return _map_in_pool(lambda _: work(), [None])[0]


def map_in_threads(
    function: Callable[[Item], Answer], items: Iterable[Item], *, is_worth_it: bool = True
) -> list[Answer]:
    """`map`, with answers in order. On an error or Ctrl-C, the rest of the work is stopped."""
    if not is_worth_it or thread_count() == 1:
        return list(map(function, items))
    return _map_in_pool(function, items)


def _map_in_pool(function: Callable[[Item], Answer], items: Iterable[Item]) -> list[Answer]:
    is_outermost = stop_flag() is _NEVER_SET
    flag = np.zeros(1, np.uint8) if is_outermost else stop_flag()

    def task(item: Item) -> Answer:
        _own.flag = flag
        raise_if_stopped()
        return function(item)

    pool = ThreadPoolExecutor(thread_count())
    try:
        return list(pool.map(task, items))
    finally:
        if is_outermost:
            flag[0] = 1
        pool.shutdown(cancel_futures=True)
