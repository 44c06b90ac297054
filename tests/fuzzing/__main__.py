"""Fuzz one reader for some minutes, under caps on time and memory (POSIX only).

NUMBA_BOUNDSCHECK=1 python -m tests.fuzzing model_files 10
"""

import importlib
import itertools
import resource
import signal
import sys
import time
import traceback

SECONDS_A_CASE, BYTES = 90, 8 << 30  # The first cases also compile.


def time_out(*_):
    raise TimeoutError


def main(reader, minutes):
    try_case = importlib.import_module(f"tests.fuzzing.{reader}").try_case
    resource.setrlimit(resource.RLIMIT_AS, (BYTES, BYTES))
    signal.signal(signal.SIGALRM, time_out)
    end, accepted, findings = time.monotonic() + 60 * float(minutes), 0, {}
    for seed in itertools.count():
        if time.monotonic() > end:
            break
        signal.alarm(SECONDS_A_CASE)
        try:
            accepted += try_case(seed)
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            last = [frame for frame in frames if "site-packages" not in frame.filename][-1]
            place = f"{type(error).__name__} at {last.filename}:{last.lineno}"
            findings.setdefault(place, f"seed {seed}: {error!s:.150}")
    for place, example in findings.items():
        print(place, example)
    print(f"{seed} cases, {accepted} accepted, {len(findings)} findings")
    return bool(findings)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
