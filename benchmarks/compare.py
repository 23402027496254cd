"""Running one job's contenders on one data set, and checking that they agree."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median

import numpy as np

from benchmarks import contenders, l1_contenders, studies
from benchmarks.contenders import Answer, Study
from benchmarks.measuring import in_new_process, timed, watched
from gpufs.datasets import make_microarray

JOBS = {
    "matrix": contenders.matrix_and_fit,
    "mrmr": contenders.mrmr,
    "jmi": contenders.jmi_and_cmim,
    "signed": contenders.signed,
    "sparse": contenders.sparse,
    "sweep": contenders.sweep,
    "curve": contenders.curve,
    "search": contenders.search,
    "scoring": contenders.scoring,
    "l1": l1_contenders.l1_path,
    "l1-classes": l1_contenders.l1_classes,
    "l1-tall": l1_contenders.l1_tall,
    "l1-sweep": l1_contenders.l1_sweep,
}
_ONE_RUN_ABOVE = 15.0  # seconds
# A short job is rehearsed just before it is timed. Otherwise it would pay for loading its code, and
# for memory that a virtual machine took back while the others ran.
_REHEARSE_BELOW = 2.5
_WARM_UP = np.s_[:, :420]  # enough columns for 400 picks


@dataclass
class Row:
    job: str
    data: str
    contender: str
    cold_seconds: float  # in a new process: loading the code, and the first run
    warm_seconds: float
    runs: int  # of which `warm_seconds` is the median
    peak_megabytes: float | None  # of host memory
    agrees: bool
    speed: float | None  # as a multiple of its contest's first contender's, if the answers agree
    remark: str


def compare(job: str, data: str, repeats: int, skipped: Sequence[str]) -> list[Row]:
    runs = dict(JOBS[job](Study.of(*studies.load(data))))
    runs = {k: v for k, v in runs.items() if not any(s in k for s in skipped)}
    firsts = {name: in_new_process(_first_run, job, data, name) for name in runs}

    quick = {k: v for k, v in runs.items() if firsts[k][1] < _ONE_RUN_ABOVE}

    def warm_seconds(name: str) -> float:
        if firsts[name][1] < _REHEARSE_BELOW:
            quick[name]()
        return _timed(quick[name])[1]

    rounds = [{name: warm_seconds(name) for name in quick} for _ in range(repeats)]

    rows: list[Row] = []
    expected: dict[str, np.ndarray] = {}
    baseline_seconds: dict[str, float] = {}
    for name, (answer, seconds, loading, peak) in firsts.items():
        times = [each[name] for each in rounds] if name in quick else [seconds]
        agrees = _agree(answer, expected.setdefault(answer.kind, answer.values))
        warm = median(times)
        speed = baseline_seconds.setdefault(answer.contest, warm) / warm if agrees else None
        peak = peak if answer.seconds is None else None
        rows.append(
            Row(
                job,
                data,
                name,
                loading + seconds,
                warm,
                len(times),
                peak,
                agrees,
                speed,
                answer.remark,
            )
        )
    return rows


def _first_run(job: str, data: str, name: str) -> tuple[Answer, float, float, float]:
    """Return the answer, its seconds, those of a small run that loads the code, and peak MB."""
    X, y = studies.load(data)
    small = Study.of(np.ascontiguousarray(X[_WARM_UP]), y)
    if job.startswith("l1-"):  # few columns would make its paths longer
        small = Study.of(*make_microarray(40, 5000, n_classes=2))
    is_slow_when_small = name.startswith("LIBLINEAR")
    loading = 0.0 if is_slow_when_small else _timed(dict(JOBS[job](small))[name])[1]
    run = dict(JOBS[job](Study.of(X, y)))[name]
    (answer, seconds), peak = watched(lambda: _timed(run))
    return answer, seconds, loading, peak


def _timed(run: Callable[[], Answer]) -> tuple[Answer, float]:
    answer, seconds = timed(run)
    return answer, answer.seconds or seconds


def _agree(answer: Answer, expected: np.ndarray) -> bool:
    if answer.kind in ("matrix", "objective"):
        return np.allclose(
            answer.values, expected, rtol=1e-6, atol=2e-6 * (answer.kind == "matrix")
        )
    return np.array_equal(answer.values, expected)


def print_rows(rows: Sequence[Row]) -> None:
    print(f"{rows[0].job} on {rows[0].data}: warm s, (runs), cold s, peak MB, speed")
    for row in rows:
        peak = "" if row.peak_megabytes is None else f"{row.peak_megabytes:.0f}"
        speed = "ANSWER DIFFERS" if row.speed is None else f"{row.speed:.3g} x"
        times = f"{row.warm_seconds:10.4f} ({row.runs}){row.cold_seconds:9.2f}"
        print(f"  {row.contender:<32}{times}{peak:>7}{speed:>16}  {row.remark}")
    print(flush=True)
