"""The program of a process that fits stars, one at a time, for the process that started it.

It reads pickled jobs from standard input. It answers each twice on standard output: when it is
ready (or with the reason why it cannot be), and with the outcome.
"""

import faulthandler
import gc
import os
import pickle
import sys
from collections.abc import Callable
from functools import lru_cache
from queue import SimpleQueue
from threading import Thread
from typing import Any, NamedTuple

_GRACE_SECONDS = 10


class Job(NamedTuple):
    """Its parts travel pickled, so that what only passes them on need not import the fit."""

    plan: bytes
    entry: bytes
    time_limit: float  # seconds


def _listen(jobs: SimpleQueue[Job], descriptor: int) -> None:
    """The pipe closes when the parent ends, even if it is killed; this process then ends too."""
    try:
        with os.fdopen(descriptor, "rb") as pipe:
            while True:
                jobs.put(pickle.load(pipe))
    finally:
        os._exit(0)


@lru_cache(maxsize=1)
def _prepared(plan: bytes) -> Callable[[Any], Any]:
    gc.disable()  # Imports make many objects, and little garbage.
    try:
        function: Callable[[Any], Any] = pickle.loads(plan).prepare()
    finally:
        gc.enable()
    return function


def serve() -> None:
    jobs: SimpleQueue[Job] = SimpleQueue()
    Thread(target=_listen, args=(jobs, os.dup(0)), daemon=True).start()
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints must not reach the pipe

    def answer(value: Any) -> None:
        try:
            pickle.dump(value, answers)
            answers.flush()
        except OSError:
            os._exit(0)

    while job := jobs.get():
        try:
            fit, entry = _prepared(job.plan), pickle.loads(job.entry)
        except Exception as error:  # noqa: BLE001 - the parent stops the survey with it
            answer(str(error) or type(error).__name__)
            continue
        answer("")
        # The parent enforces the limit. This ends an orphan that is stuck where no thread can run.
        faulthandler.dump_traceback_later(job.time_limit + _GRACE_SECONDS, exit=True)
        outcome = fit(entry)
        faulthandler.cancel_dump_traceback_later()
        sys.stdout.flush()
        answer(outcome)
