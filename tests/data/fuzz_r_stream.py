"""Damages R's files at random. Reading one must end in a table, a tree or a StattreeError.

For a longer run than the tests make: python -m tests.data.fuzz_r_stream 100000
"""

import contextlib
import io
import random
import re
import sys
import time
import tracemalloc
import warnings
from pathlib import Path

import stattree as st
from stattree.data.files.sources import load

HERE = Path(__file__).parent
SEEDS = [load(path) for path in sorted((HERE / "samples").glob("*.rds"))]
MOST_SECONDS, MOST_BYTES = 10, 1 << 30
_EDGES = [0, 1, 2, 255, 2**16, 9_999_999, 2**31 - 1, 2**31, 2**32 - 1]
_DOUBLES = [bytes.fromhex(start.ljust(16, "0")) for start in ("7ff", "7ff8", "4163", "7fe", "c1e")]
_TYPES = [*range(1, 26), 238, 241, 247, 251, 253, 254, 255]
_WORD = re.compile(rb"\0[\0-\4][\0-\7][\1-\x19\xee-\xff](?=\0)")


def damaged(seed):
    """One of the samples, with up to three faults. Most hit a type, a length or a reference."""
    chance = random.Random(seed)
    content = bytearray(chance.choice(SEEDS))
    words = [found.start() for found in _WORD.finditer(content)] or [20]
    for _ in range(chance.choice([1, 1, 2, 3])):
        at, anywhere = chance.choice(words), chance.randrange(len(content))
        match chance.randrange(8):
            case 0:
                content[anywhere] ^= 1 << chance.randrange(8)
            case 1:
                content[at + 3 : at + 4] = [chance.choice(_TYPES)]
            case 2:
                content[at + 2 : at + 3] = [chance.randrange(8)]
            case 3:
                content[at + 4 : at + 8] = chance.choice(_EDGES).to_bytes(4)
            case 4:
                content[at + 8 : at + 16] = chance.choice(_DOUBLES)
            case 5:
                other = chance.choice(words)
                content[at:at] = content[other : other + 4 * chance.randrange(1, 30)]
            case 6:
                del content[at : at + 4 * chance.randrange(1, 6)]
            case _:
                content[anywhere : anywhere + 1] = [chance.choice(b"0129-.Aaz\n\xff")]
    return bytes(content)


def examine(seed):
    """Whether anything was read, with the CPU time and the memory that it took."""
    content, was_read, start = damaged(seed), False, time.process_time()
    tracemalloc.start()
    try:
        for read in (st.read_table, st.read_rpart):
            with contextlib.suppress(st.StattreeError), warnings.catch_warnings(action="ignore"):
                str(read(io.BytesIO(content)))
                was_read = True
        return was_read, time.process_time() - start, tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


if __name__ == "__main__":
    faults, costs = {}, []
    for seed in range(*map(int, sys.argv[1:])):
        try:
            costs.append(examine(seed))
            assert costs[-1][1] < MOST_SECONDS, "too slow"
            assert costs[-1][2] < MOST_BYTES, "too much memory"
        except Exception as error:
            faults.setdefault(repr(error)[:100], seed)
    read, seconds, sizes = zip(*costs, strict=True)
    print(f"{sum(read):,} read; at most {max(seconds):.1f} s and {max(sizes) / 1e6:,.0f} MB")
    sys.exit("\n".join(f"seed {seed}: {fault}" for fault, seed in faults.items()) or None)
