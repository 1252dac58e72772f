"""The processes in which reference stars are synthesised."""

import multiprocessing
import os
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from threading import Thread

from threadpoolctl import threadpool_limits

from starsweep.errors import StarsweepError
from starsweep_grids import sources


def _start_worker() -> None:
    """It ends with its parent, which may be killed with no chance to say so."""

    def follow() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threadpool_limits(1)
    Thread(target=follow, daemon=True).start()


@contextmanager
def synthesis_pool(workers: int) -> Iterator[ProcessPoolExecutor]:
    """Local processes for functions that synthesise, as the engine's state is global."""
    # Fetched and set up here, once, so that the workers do not race to do it.
    sources.ATMOSPHERES.path()
    import pysme  # noqa: F401

    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start_worker)
    try:
        yield pool
    except BrokenProcessPool as error:
        raise StarsweepError(
            "a synthesis process was ended, perhaps for lack of memory; finished spectra are "
            "kept, so run again, with fewer --workers"
        ) from error
    finally:
        pool.shutdown(cancel_futures=True)
