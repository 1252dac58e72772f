"""Processes that each fit one star at a time, so that a crash or a hang costs only that star.

They are started as programs of their own. Those of `multiprocessing` would run the user's script
again, could not be started by a Dask worker, and could not be killed singly.
"""

import os
import pickle
import socket
import subprocess
import sys
from contextlib import suppress
from threading import Lock, Timer
from typing import Any

from starsweep.errors import StarsweepError
from starsweep.surveys.worker import Job

_ATTEMPTS = 3
_START_SECONDS = 900  # imports are slow when a thousand jobs start from one shared disk
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
# Ctrl-C is for the parent to handle.
_PROGRAM = (
    "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN); "
    "from starsweep.surveys.worker import serve; serve()"
)


class _DiedError(Exception):
    """The process ended while an answer was awaited."""


class _Process:
    def __init__(self) -> None:
        paths = os.pathsep.join(path or os.curdir for path in map(str, sys.path))
        self._process: Any = subprocess.Popen(
            [sys.executable, "-P", "-c", _PROGRAM],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | _ONE_THREAD | {"PYTHONPATH": paths},
        )
        self.has_started = self.is_over_time = False

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def close(self) -> str:
        """End it, and say how it ended."""
        with suppress(OSError), self._process:
            self.kill()
        code = self._process.returncode
        return f"signal {-code}" if code < 0 else f"exit code {code}"

    def _stop_the_clock(self) -> None:
        self.is_over_time = True
        self.kill()

    def _receive(self, seconds: float) -> Any:
        timer = Timer(seconds, self._stop_the_clock)
        timer.daemon = True
        timer.start()
        try:
            return pickle.load(self._process.stdout)
        finally:
            timer.cancel()
            timer.join()

    def fit(self, job: Job) -> Any:
        try:
            pickle.dump(job, self._process.stdin)
            self._process.stdin.flush()
            if not (refusal := self._receive(_START_SECONDS)):
                self.has_started = True
                return self._receive(job.time_limit)
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            raise _DiedError from error
        raise _cannot_work(refusal)


def _cannot_work(cause: str) -> StarsweepError:
    return StarsweepError(f"a worker on {socket.gethostname()} cannot work: {cause}")


class Crew:
    """As many processes as there are threads that call `fit` at once."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._idle: list[_Process] = []
        self._busy: set[_Process] = set()
        self._is_closed = False

    def _take(self) -> _Process:
        with self._lock:
            if self._is_closed:
                raise StarsweepError("the survey was stopped")
            self._busy.add(process := self._idle.pop() if self._idle else _Process())
            return process

    def _release(self, process: _Process, *, is_sound: bool) -> None:
        with self._lock:
            self._busy.remove(process)
            if is_sound and not (process.is_over_time or self._is_closed):
                self._idle.append(process)
            else:
                process.close()

    def fit(self, job: Job) -> Any:
        """The star's outcome, or as text the reason why there is none.

        A process may be killed through no fault of its star, so the star is tried again.
        """
        for _ in range(_ATTEMPTS):
            process, outcome = self._take(), None
            try:
                with suppress(_DiedError):
                    return (outcome := process.fit(job))
            finally:
                self._release(process, is_sound=outcome is not None)
            if process.is_over_time and process.has_started:
                return f"over the time limit of {job.time_limit:g} s"
        if not process.has_started:
            raise _cannot_work(f"its process ends as it starts ({process.close()})")
        return f"the worker died on it {_ATTEMPTS} times ({process.close()}); is memory short?"

    def dismiss(self) -> None:
        """End the processes that have no star."""
        with self._lock:
            while self._idle:
                self._idle.pop().close()

    def close(self) -> None:
        """End every process, and start no more."""
        with self._lock:
            self._is_closed = True
            for process in self._busy:
                process.kill()
        self.dismiss()


_OF_DASK_WORKER = Crew()


def fit_star(plan: bytes, entry: bytes, time_limit: float) -> Any:
    """The task that a Dask worker runs."""
    return _OF_DASK_WORKER.fit(Job(plan, entry, time_limit))


def dismiss_crew() -> None:
    _OF_DASK_WORKER.dismiss()
