"""Running a job over many folds: here, in local processes, or on a Dask cluster."""

import pickle
import platform
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from numbers import Integral
from os import getpid
from typing import Any, Generic, TypeAlias, TypeVar

import joblib
from tqdm.auto import tqdm

from gpufs import backends
from gpufs._utils import memory, threads
from gpufs._utils.arrays import chunks
from gpufs._utils.options import bad_value, check_boolean
from gpufs._utils.warnings import warn, withheld
from gpufs.inputs.stores import without_warning_of_large_graph

Result = TypeVar("Result")
# A job is given some folds, and yields each run of them that it completes with its result.
Job: TypeAlias = Callable[[range], Iterator[tuple[range, Result]]]

_TASKS_PER_WORKER = 4  # evens out the load, and limits what a lost worker costs


@dataclass(frozen=True)
class _CallerSettings:
    """What local workers take over from the caller."""

    backend: str
    device: int
    n_workers: int  # which share its memory budget


@dataclass(frozen=True)
class _TaskOutcome(Generic[Result]):
    """What a worker sends back for one task."""

    runs: list[tuple[range, Result]]
    warnings: list[Warning]  # which the caller's filters could not see


def map_folds(
    job: Job[Result], n_folds: int, n_jobs: int | None, progress: bool
) -> Iterator[Result]:
    """Yield the job's results for all folds, in order. `n_jobs` is joblib's."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise bad_value("n_jobs", "None or a whole number other than 0", n_jobs)
    n_workers = joblib.effective_n_jobs(n_jobs)
    client = getattr(joblib.parallel.get_active_backend()[0], "client", None)
    with tqdm(total=n_folds, unit="fold", disable=not check_boolean("progress", progress)) as bar:
        if client is None and min(n_workers, n_folds) <= 1:
            runs = job(range(n_folds))
        else:
            size = -(-n_folds // (_TASKS_PER_WORKER * max(n_workers, 1)))
            tasks = [range(part.start, part.stop) for part in chunks(n_folds, 1, size)]
            if client is None:
                runs = _in_local_workers(job, tasks, n_jobs, min(n_workers, n_folds))
            else:
                runs = _on_cluster(job, tasks, client)
        with closing(runs):  # type: ignore[type-var]
            for folds, result in runs:
                bar.update(len(folds))
                yield result


def _in_local_workers(
    job: Job[Result], tasks: list[range], n_jobs: int | None, n_workers: int
) -> Iterator[tuple[range, Result]]:
    caller = _CallerSettings(backends.get_backend(), backends.current().current_device(), n_workers)
    calls = (joblib.delayed(_run_task)(job, folds, caller, _this_process()) for folds in tasks)
    if not joblib.parallel.get_active_backend()[0].supports_return_generator:
        yield from _unpack(joblib.Parallel(n_jobs)(calls))
        return
    with closing(joblib.Parallel(n_jobs, return_as="generator", batch_size=1)(calls)) as results:
        yield from _unpack(results)


def _on_cluster(
    job: Job[Result], tasks: list[range], client: Any
) -> Iterator[tuple[range, Result]]:
    """Submit the tasks to Dask itself, since joblib would keep those of a lone worker at home.

    A cluster's machines may differ, so each chooses its own back end.
    """
    import cloudpickle

    # The job and its data go once, as a task: unlike scattered data, that survives a worker.
    with without_warning_of_large_graph():
        shared = client.submit(pickle.loads, cloudpickle.dumps(job), pure=False)
    futures = [client.submit(_run_task, shared, folds, None, None, pure=False) for folds in tasks]
    try:
        yield from _unpack(future.result() for future in futures)
    finally:
        client.cancel(futures)


def _unpack(outcomes: Iterable[_TaskOutcome[Result]]) -> Iterator[tuple[range, Result]]:
    """Yield the runs of each task, and pass on each different warning once."""
    seen = set()
    for outcome in outcomes:
        for warning in outcome.warnings:
            if str(warning) not in seen:
                seen.add(str(warning))
                warn(warning)
        yield from outcome.runs


def _this_process() -> tuple[str, int]:
    return platform.node(), getpid()


def _run_task(
    job: Job[Result], folds: range, caller: _CallerSettings | None, home: tuple[str, int] | None
) -> _TaskOutcome[Result]:
    """Do one task in a worker. A local one has a `caller`, whose process is `home`."""
    with ExitStack() as stack:
        if caller is not None:
            stack.enter_context(backends.use_backend(caller.backend))
            stack.enter_context(backends.current().use_device(caller.device))
            stack.enter_context(memory.shared_among(caller.n_workers))
        if caller is None or _this_process() == home:
            # Dask and joblib's threads run a task on each core, in a process that is not ours.
            stack.enter_context(threads.single_threaded())
            held = stack.enter_context(withheld())
            return _TaskOutcome(list(job(folds)), held)
        # joblib's process runs this task alone, so other libraries' warnings can be caught too.
        caught = stack.enter_context(warnings.catch_warnings(record=True))
        warnings.simplefilter("always", UserWarning)
        runs = list(job(folds))
    return _TaskOutcome(
        runs, [each.message for each in caught if isinstance(each.message, Warning)]
    )
