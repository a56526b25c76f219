"""A quick slice of the differential run. `python -m parity_tests.differential` runs it whole."""

import pytest

from parity_tests.differential.calls import random_call
from parity_tests.differential.excuses import AGREES, STUCK, examine


@pytest.mark.parametrize("seed", range(60))
def test_random_call_agrees_or_has_a_proven_excuse(r, seed):
    call = random_call(seed, r)
    finding = examine(r, call)
    assert finding.excuse is not None, finding.difference
    if call.is_plain_binary:
        assert finding.excuse in (AGREES, STUCK)


@pytest.mark.live_r
def test_more_random_calls_with_live_r(r):
    excuses = {seed: examine(r, random_call(seed, r)).excuse for seed in range(60, 400)}
    assert [seed for seed, excuse in excuses.items() if excuse is None] == []
