import os
import threading

import pytest

from rpartpy.engine.workers import Workers

from ..support import run_python


@pytest.mark.parametrize("caller_helps", [False, True])
def test_each_task_runs_once_and_results_keep_their_order(caller_helps):
    runs = []
    with Workers(3, caller_helps=caller_helps) as workers:
        results = list(workers.map(lambda item: runs.append(item) or -item, range(200)))
    assert results == [-item for item in range(200)]
    assert sorted(runs) == list(range(200))


def test_a_caller_that_helps_takes_what_a_busy_thread_leaves():
    has_begun, is_last_done = threading.Event(), threading.Event()

    def task(item):
        if item == 1:
            has_begun.set()
        elif item == 3:
            is_last_done.set()
        assert (is_last_done if item == 1 else has_begun).wait(60)
        return threading.current_thread() is threading.main_thread()

    with Workers(2, caller_helps=True) as workers:
        assert list(workers.map(task, range(4))) == [True, False, True, True]


@pytest.mark.parametrize("failing", [0, 1, 5])
def test_an_error_in_any_task_reaches_the_caller(failing):
    with pytest.raises(ZeroDivisionError), Workers(2, caller_helps=True) as workers:
        workers.run(lambda item: 1 / (item - failing), range(6))


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_ctrl_c_at_any_moment_is_passed_on_and_leaves_no_thread():
    code = """
import gc, random, signal, threading
from rpartpy.engine.workers import Workers
signal.signal(signal.SIGALRM, signal.default_int_handler)
gc.disable()  # Python drops an interrupt that comes while it collects an old thread.
for turn in range(300):
    try:
        with Workers(3, caller_helps=bool(turn % 2)) as workers:
            workers.run(abs, range(9))
            signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-5, 1e-3))
            while True:
                workers.run(abs, range(9))
    except KeyboardInterrupt:
        pass
print(threading.active_count())
"""
    assert run_python(code, timeout=120) == "1\n"
