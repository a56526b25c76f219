"""Ctrl-C reaches compiled code. Without that, each of these fits would run for hours."""

import signal
import threading

import numpy as np
import pandas as pd
import pytest

import stattree as st
from stattree.cart import grower, threads


@pytest.mark.parametrize(("xval", "n_threads"), [(0, 2), (10, 2), (10, 1)])
def test_ctrl_c_stops_a_search_of_all_subsets(monkeypatch, xval, n_threads):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({f"f{j}": pd.Categorical(rng.integers(0, 26, 900)) for j in range(300)})
    data["y"] = pd.Categorical(rng.integers(0, 30, 900))
    usual = st.rpart("Species ~ .", st.datasets.iris())
    before = threading.enumerate()
    grow, main = grower.growth.grow, threading.main_thread().ident
    alarm, first = (
        threading.Timer(0.1, signal.pthread_kill, (main, signal.SIGINT)),
        threading.Lock(),
    )

    def grow_and_interrupt(design, objective, limits, *rest):
        if limits.maxdepth > 0 and first.acquire(blocking=False):
            alarm.start()
        return grow(design, objective, limits, *rest)

    with monkeypatch.context() as patch:
        patch.setattr(threads, "thread_count", lambda: n_threads)
        patch.setattr(grower.growth, "grow", grow_and_interrupt)
        # A shell starts a background job with Ctrl-C ignored.
        handler = signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            with pytest.raises(KeyboardInterrupt):
                st.rpart("y ~ .", data, xval=xval, cp=0)
        finally:
            signal.signal(signal.SIGINT, handler)
    assert set(threading.enumerate()) <= {*before, alarm}
    assert st.rpart("Species ~ .", st.datasets.iris()).cp_rows == usual.cp_rows


def test_an_error_in_one_task_stops_the_others(monkeypatch):
    monkeypatch.setattr(threads, "thread_count", lambda: 2)
    started = threading.Event()

    def task(number):
        if number == 0:
            started.wait()
            raise ValueError("first")
        started.set()
        while True:
            threads.raise_if_stopped()

    with pytest.raises(ValueError, match="first"):
        threads.map_in_threads(task, range(2))
