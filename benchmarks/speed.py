"""Time stattree beside R's rpart and others, and check that the trees agree.

    python -m benchmarks.speed [--data FOLDER] [--earlier FOLDER] [--only NAME ...] [--rows N]

It needs Linux, R with rpart, rpy2 and LightGBM. `--data` holds eudirectlapse.csv.gz and
beMTPL97.rda from the R package CASdatasets, and `--earlier` is a checkout of another version of
stattree; rows that need one are left out without it. Each contestant runs in a process of its own.
The last three rows take R two minutes each, and all the others together about three.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.contests import CONTESTS
from parity_tests import r_session

R_PROGRAM = """
library(rpart)
d <- readRDS("{data}")
{setup}
work <- function() {{ set.seed(1); {work} }}
megabytes <- function(field)
  as.numeric(gsub("[^0-9]", "", grep(field, readLines("/proc/self/status"), value = TRUE))) / 1024
times <- numeric()
cat("5", file = "/proc/self/clear_refs")
before <- megabytes("VmRSS")
while (length(times) < 2 && sum(times) < 5 || length(times) < 30 && sum(times) < 3) {{
  start <- Sys.time()
  result <- work()
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
  if (length(times) == 1) added <- megabytes("VmHWM") - before
}}
answer <- if (inherits(result, "rpart")) with(result, c(frame$n, frame$dev, cptable)) else result
cat(min(times), added, sprintf("%.17g", answer))
"""


ROOT = Path(__file__).resolve().parent.parent


def output_of(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def run_r(contest, data, folder):
    path, script = folder / "data.rds", folder / "run.R"
    r_session.evaluate("saveRDS(d, path, compress = FALSE)", d=data, path=path)
    script.write_text(R_PROGRAM.format(data=path, setup=contest.r_setup, work=contest.r))
    seconds, added, *answer = map(float, output_of("Rscript", script).split())
    return {"seconds": seconds * contest.r_repeats, "added": added, "answer": answer}


def run_contestant(name, who, folder, checkout=ROOT):
    """Python looks first in its working folder, so a link there chooses the stattree."""
    place = Path(tempfile.mkdtemp(dir=folder))
    (place / "stattree").symlink_to(checkout.resolve() / "stattree")
    command = (sys.executable, "-m", "benchmarks.contests", name, who, folder / "data.pkl")
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    if checkout != ROOT:
        environment["NUMBA_CACHE_DIR"] = str(folder / "cache")
    return json.loads(output_of(*command, cwd=place, env=environment))


def rivals(name, data, folder, earlier):
    contest = CONTESTS[name]
    if contest.r:
        yield "R", run_r(contest, data, folder)
    for library in contest.libraries:
        yield library, run_contestant(name, library, folder)
    if contest.against_earlier:
        yield "earlier stattree", run_contestant(name, "earlier", folder, earlier)


def agreement(theirs, ours):
    a, b = theirs["answer"], ours["answer"]
    if not (a and b):
        return ""
    return "yes" if len(a) == len(b) and np.allclose(a, b, rtol=1e-8, atol=0) else "NO"


def duration(run):
    return f"{run['seconds'] * 1000:.3g} ms" if run["seconds"] < 1 else f"{run['seconds']:.3g} s"


def row(title, rival, theirs, ours):
    ratio = f"{theirs['seconds'] / ours['seconds']:.1f}"
    added = "" if ours["added"] is None else f"{theirs['added']:,.0f} / {ours['added']:,.0f}"
    cells = (title, rival, duration(theirs), duration(ours), ratio, added, agreement(theirs, ours))
    print("| " + " | ".join(cells) + " |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path)
    parser.add_argument("--earlier", type=Path)
    parser.add_argument("--only", nargs="+", choices=CONTESTS, default=list(CONTESTS))
    parser.add_argument("--rows", type=int, default=1_000_000, help="of the synthetic book")
    options = parser.parse_args()
    print("| Work | Against | Its time | Ours | Times as fast | MB added, its / ours | Agree |")
    print("|---" * 7 + "|", flush=True)
    with tempfile.TemporaryDirectory() as place:
        folder = Path(place)
        for name in options.only:
            contest = CONTESTS[name]
            if contest.against_earlier and options.earlier is None:
                continue
            if (data := contest.load(options)) is None:
                continue
            data.attrs = {}  # The reading log is not one that an earlier version could load.
            data.to_pickle(folder / "data.pkl")
            ours = run_contestant(name, "stattree", folder)
            for rival, theirs in rivals(name, data, folder, options.earlier):
                row(contest.title.format(rows=options.rows), rival, theirs, ours)


if __name__ == "__main__":
    main()
