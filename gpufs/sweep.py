"""Running a job over many folds: here, in local processes, or on a Dask cluster."""

import pickle
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from itertools import chain
from numbers import Integral
from os import getpid
from typing import Any, TypeAlias, TypeVar

import joblib
from tqdm.auto import tqdm

from gpufs import backends, threads
from gpufs.folds import chunks
from gpufs.inputs.options import flag

Result = TypeVar("Result")
# A job is given some folds, and yields each run of them that it completes with its result.
Job: TypeAlias = Callable[[range], Iterator[tuple[range, Result]]]

_TASKS_PER_WORKER = 4  # evens out the load, and limits what a lost worker costs


def sweep(job: Job[Result], n_folds: int, n_jobs: int | None, progress: bool) -> Iterator[Result]:
    """Yield the job's results for all folds, in order. `n_jobs` is joblib's."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be None or a whole number other than 0; got {n_jobs!r}.")
    n_workers = joblib.effective_n_jobs(n_jobs)
    client = getattr(joblib.parallel.get_active_backend()[0], "client", None)
    with tqdm(total=n_folds, unit="fold", disable=not flag("progress", progress)) as bar:
        if client is None and min(n_workers, n_folds) <= 1:
            runs = job(range(n_folds))
        else:
            runs = _in_workers(job, n_folds, n_jobs, max(n_workers, 1), client)
        with closing(runs):  # type: ignore[type-var]
            for folds, result in runs:
                bar.update(len(folds))
                yield result


def _in_workers(
    job: Job[Result], n_folds: int, n_jobs: int | None, n_workers: int, client: Any
) -> Iterator[tuple[range, Result]]:
    # Local workers follow the caller. A cluster's machines may differ, so each chooses for itself.
    name = backends.get_backend() if client is None else None
    shared = job if client is None else _share(client, job)
    size = -(-n_folds // (_TASKS_PER_WORKER * n_workers))
    tasks = (
        joblib.delayed(_run)(shared, part.start, part.stop, name, getpid())
        for part in chunks(n_folds, 1, size)
    )
    if not joblib.parallel.get_active_backend()[0].supports_return_generator:
        yield from chain.from_iterable(joblib.Parallel(n_jobs)(tasks))
        return
    results = joblib.Parallel(n_jobs, return_as="generator", batch_size=1)(tasks)
    try:
        for runs in results:
            yield from runs
    finally:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # joblib would list the tasks that Ctrl-C cancels
            results.close()


def _share(client: Any, job: Job[Result]) -> Any:
    """Send the job and its data once, as a task: unlike scattered data, that survives a worker."""
    import cloudpickle

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return client.submit(pickle.loads, cloudpickle.dumps(job), pure=False)


def _run(
    job: Job[Result], start: int, stop: int, backend: str | None, caller: int
) -> list[tuple[range, Result]]:
    with ExitStack() as stack:
        if backend is not None:
            stack.enter_context(backends.use_backend(backend))
        # Dask and joblib's threads run a task on each core. Its processes are given their share.
        if backend is None or caller == getpid():
            stack.enter_context(threads.alone())
        return list(job(range(start, stop)))
