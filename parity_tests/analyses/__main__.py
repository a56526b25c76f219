"""Put many R analyses to `crosscheck`, and count its false alarms and its misses."""

import argparse
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from parity_tests.analyses import judge, write_analyses


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=1, help="the first seed")
    parser.add_argument("--count", type=int, default=300)
    parser.add_argument("--data", help="a CSV file to draw from, in place of synthetic books")
    parser.add_argument("--outcome")
    parser.add_argument("--exposure")
    parser.add_argument("--without", nargs="+", help="columns that are known only afterwards")
    parser.add_argument("--keep", help="a folder in which to leave the analyses")
    options = parser.parse_args()
    seeds = range(options.first, options.first + options.count)
    with TemporaryDirectory() as temporary:
        folder = Path(options.keep or temporary)
        source = (options.data, options.outcome, options.exposure, options.without)
        styles = write_analyses(seeds, folder, *source)
        results = [judge(folder / str(s), style) for s, style in zip(seeds, styles, strict=True)]
    for result in results:
        if not result.is_right:
            print(result)
    made = Counter(result.style["mistake"] for result in results)
    right = Counter(result.style["mistake"] for result in results if result.is_right)
    asked = Counter(result.style["mistake"] for result in results if result.asked)
    for mistake, count in sorted(made.items()):
        print(f"{mistake}: {right[mistake]} of {count} right; {asked[mistake]} asked for the rows")


main()
