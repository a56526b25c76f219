"""Time R's rpart, stattree and scikit-learn side by side, and check that the trees agree.

    python -m benchmarks.speed [--data FOLDER] [--only NAME ...]

It needs R with rpart, and rpy2. FOLDER holds eudirectlapse.csv.gz and beMTPL97.rda from the R
package CASdatasets; without it, those rows are left out. Each contestant runs in a process of its
own, so that its peak memory is its own.
"""

import argparse
import json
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
memory <- megabytes("VmRSS")
while (length(times) < 2 && sum(times) < 15 || length(times) < 30 && sum(times) < 3) {{
  start <- Sys.time()
  result <- work()
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
  if (length(times) == 1) memory[2] <- megabytes("VmHWM")
}}
answer <- if (inherits(result, "rpart")) with(result, c(frame$n, frame$dev, cptable)) else result
cat(min(times), memory, sprintf("%.17g", answer))
"""


def output_of(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def run_r(contest, data, folder):
    path, script = folder / "data.rds", folder / "run.R"
    r_session.evaluate("saveRDS(d, path, compress = FALSE)", d=data, path=path)
    script.write_text(R_PROGRAM.format(data=path, setup=contest.r_setup, work=contest.r))
    seconds, before, peak, *answer = map(float, output_of("Rscript", script).split())
    return {"seconds": seconds, "memory": [before, peak], "answer": answer}


def run_python(name, who, folder):
    module = "benchmarks.contests"
    return json.loads(output_of(sys.executable, "-m", module, name, who, folder / "data.pkl"))


def agreement(theirs, ours):
    if not ours["answer"]:
        return ""
    a, b = theirs["answer"], ours["answer"]
    return "yes" if len(a) == len(b) and np.allclose(a, b, rtol=1e-8, atol=0) else "NO"


def duration(run):
    if run is None:
        return ""
    return f"{run['seconds'] * 1000:.3g} ms" if run["seconds"] < 1 else f"{run['seconds']:.3g} s"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path)
    parser.add_argument("--only", nargs="+", choices=CONTESTS, default=list(CONTESTS))
    options = parser.parse_args()
    print("| Work | R | stattree | Times R | Target | scikit-learn | MB, R / stattree | Agree |")
    print("|---" * 8 + "|", flush=True)
    for name in options.only:
        contest = CONTESTS[name]
        if (data := contest.load(options.data)) is None:
            continue
        with tempfile.TemporaryDirectory() as place:
            folder = Path(place)
            data.to_pickle(folder / "data.pkl")
            theirs, ours = run_r(contest, data, folder), run_python(name, "stattree", folder)
            rival = run_python(name, "sklearn", folder) if contest.sklearn else None
        cells = [
            contest.title,
            duration(theirs),
            duration(ours),
            f"{theirs['seconds'] / ours['seconds']:.1f}",
            contest.target,
            duration(rival)
            + (f" ({rival['seconds'] / ours['seconds']:.1f} times ours)" if rival else ""),
            " / ".join("{:,.0f} → {:,.0f}".format(*run["memory"]) for run in (theirs, ours)),
            agreement(theirs, ours),
        ]
        print("| " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main()
