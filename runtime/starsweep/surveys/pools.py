"""Where stars are fitted or synthesised: this machine or a Dask cluster, behind one interface."""

import logging
import os
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from starsweep.errors import StarsweepError, needs_extra
from starsweep.surveys.crew import Crew, dismiss_crew, fit_star
from starsweep.surveys.worker import Job

_AHEAD = 3  # jobs in flight for each worker: enough to hide the network, and no more in memory
_RECOUNT_SECONDS = 2.0


@dataclass(frozen=True)
class Pool:
    submit: Callable[[Job], Future[Any]]
    size: Callable[[], int]  # how many stars it can fit at once, which may change
    result: Callable[[Future[Any]], Any] = Future.result

    def run(self, jobs: Iterable[tuple[int, Job]]) -> Iterator[tuple[int, Any]]:
        """Each job's key and what `Crew.fit` gave, as they finish."""
        waiting = iter(jobs)
        running: dict[Future[Any], int] = {}
        size, counted = self.size(), time.monotonic()
        while True:
            if time.monotonic() > counted + _RECOUNT_SECONDS:
                size, counted = self.size(), time.monotonic()
            room = max(0, _AHEAD * max(size, 1) - len(running))
            running |= {self.submit(job): key for key, job in islice(waiting, room)}
            if not running:
                return
            for future in wait(running, _RECOUNT_SECONDS, FIRST_COMPLETED).done:
                yield running.pop(future), self.result(future)


def usable_cores() -> int:
    """A batch job may use only some of its machine's cores."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def local_pool(workers: int) -> Iterator[Pool]:
    crew = Crew()
    with ThreadPoolExecutor(workers, "starsweep") as threads:
        try:
            yield Pool(lambda job: threads.submit(crew.fit, job), lambda: workers)
        finally:
            crew.close()


def _connect(scheduler: Any) -> Any:
    with needs_extra("dask"):
        from distributed import Client

    is_file = isinstance(scheduler, Path) or str(scheduler).endswith(".json")
    if is_file and not Path(scheduler).is_file():  # Dask would wait for it for ever
        raise StarsweepError(f"{scheduler}: no such file")
    where = {"scheduler_file": str(scheduler)} if is_file else {"address": scheduler}
    try:
        return Client(**where, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise StarsweepError(f"no Dask scheduler answers at {scheduler} ({error})") from error


def _disconnect(client: Any) -> None:
    """Dask logs a traceback if it is closed while it looks for a scheduler that has gone."""
    log = logging.getLogger("distributed.client")
    was_disabled, log.disabled = log.disabled, True
    try:
        client.close()
    finally:
        log.disabled = was_disabled


@contextmanager
def dask_pool(scheduler: Any, say: Callable[[str], None]) -> Iterator[Pool]:
    """`scheduler` is an address, a scheduler file, or a Dask cluster or client."""
    with ExitStack() as stack:
        if not hasattr(client := scheduler, "get_executor"):
            stack.callback(_disconnect, client := _connect(scheduler))
        from distributed import KilledWorker

        executor, last_size = client.get_executor(pure=False), None

        def lost() -> StarsweepError:
            return StarsweepError("lost the Dask scheduler; run the same command again to go on")

        def ask(function: Callable[..., Any], *arguments: Any) -> Any:
            try:
                return function(*arguments)
            except Exception as error:
                if isinstance(error, OSError) or client.status != "running":
                    raise lost() from error
                raise

        def size() -> int:
            nonlocal last_size
            threads: int = sum(ask(client.nthreads).values())
            if threads == 0 != last_size:
                say("Waiting for Dask workers")
            return (last_size := threads)

        def result(future: Future[Any]) -> Any:
            try:
                return future.result()
            except KilledWorker:
                return "every Dask worker that took it died; is memory short?"
            except CancelledError as error:
                raise lost() from error
            except ImportError as error:
                raise StarsweepError(f"the Dask cluster needs Starsweep too ({error})") from error

        try:
            yield Pool(lambda job: ask(executor.submit, fit_star, *job), size, result)
        finally:
            with suppress(Exception):  # a cluster that has gone needs no tidying
                if client.status == "running":
                    executor.shutdown(wait=False)
                    client.run(dismiss_crew, on_error="ignore", callback_timeout=5)
