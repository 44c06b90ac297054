"""Timing, for Python and for R alike: the best of several runs, after one to warm up."""

import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

_SECONDS = 1  # Repeat for at least so long.

_TIMER = f"""
suppressMessages({{library(rpart); library(survival)}})
best_time <- function(work) {{
  times <- numeric()
  while (sum(times) < {_SECONDS}) {{
    start <- Sys.time(); work(); times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
  }}
  cat(min(times), "")
}}
"""


def best_time(work, warm_up=True, seconds=_SECONDS):
    times = []
    if warm_up:
        work()
    while sum(times) < seconds:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def run_r(code):
    command = [os.environ.get("RSCRIPT", "Rscript"), "--max-ppsize=500000", "-"]
    return subprocess.run(command, input=code, check=True, stdout=subprocess.PIPE, text=True).stdout


def time_in_r(data, work, setup=""):
    """Seconds for R to run `work`, with the frame as `d`. Reading it is not timed."""
    return times_in_r(data, [work], setup)[0]


def times_in_r(data, works, setup=""):
    """Seconds for each of the `works`, in turn and in one session of R."""
    timings = "\n".join(f"best_time(function() {{ {work} }})" for work in works)
    printed = run_r_on(data, f"{_TIMER}\n{setup}\n{timings}")
    return list(map(float, printed.split()))


def run_r_on(data, code):
    """What R prints when it runs `code`, with the frame as `d`."""
    factors = {
        name: [list(map(str, column.cat.categories)), column.cat.ordered]
        for name, column in data.select_dtypes("category").items()
    }
    with tempfile.TemporaryDirectory() as folder:
        data.to_csv(Path(folder, "d.csv"), index=False)
        Path(folder, "factors.json").write_text(json.dumps(factors))
        return run_r(f"""
setwd("{Path(folder).as_posix()}")
factors <- jsonlite::read_json("factors.json")
d <- read.csv("d.csv", na.strings = "", check.names = FALSE)
for (name in names(factors))
  d[[name]] <- factor(d[[name]], unlist(factors[[name]][[1]]), ordered = factors[[name]][[2]])
{code}
""")
