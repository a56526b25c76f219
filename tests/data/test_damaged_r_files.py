"""A short run of the fuzzer."""

from tests.data.fuzz_r_stream import MOST_BYTES, MOST_SECONDS, examine

ONCE_FAULTY = [5891, 6175, 7196]


def test_a_damaged_r_file_ends_in_a_table_a_tree_or_a_clear_error():
    read, seconds, sizes = zip(*map(examine, [*range(500), *ONCE_FAULTY]), strict=True)
    assert 0.05 < sum(read) / len(read) < 0.95
    assert max(seconds) < MOST_SECONDS
    assert max(sizes) < MOST_BYTES
