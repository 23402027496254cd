"""Simulate studies whose truth is known, and count how often our statistics are right.

All their data is synthetic. With GPUFS_DATA it also times a real study. Prints Markdown.
"""

import argparse
import math
import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import sparse
from sklearn.metrics import check_scoring

import gpufs
from benchmarks.measuring import median_seconds
from benchmarks.studies import load, survival
from gpufs._utils.threads import n_threads, single_threaded
from gpufs.inference.added_value import score_with_covariates
from gpufs.inference.chance import is_beyond_noise
from gpufs.inputs.matrix import check_matrix
from gpufs.inputs.samples import Samples
from gpufs.inputs.target_checks import guess_target
from gpufs.resampling.folds import Resampling
from gpufs.scoring.metrics import is_balanced

KINDS = ("two classes", "three classes", "measurement", "survival")

_N_FEATURES = 200
_N_INFORMATIVE = 10
_N_NEW = 1500  # samples that give a signature's true score
_N_PERMUTATIONS = 19
_SHARE_FOR_POWER = 0.25  # of the studies, since permutations are slow and power needs few digits


def _selector() -> gpufs.QPFS:
    return gpufs.QPFS(_N_INFORMATIVE, measure="signed_correlation")


@dataclass(frozen=True)
class Design:
    """A hidden trait makes the target. Ten features show it, and all the others any confounder."""

    kind: str = "two classes"
    signal: float = 0.0  # the weight of the trait in those features, whose noise is 1
    n_patients: int = 60
    n_per_patient: int = 1
    confounder: str | None = None  # "batch", "one-class batches", "age" or "curved age"

    def draw(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, Any, Any]:
        """Return X, y, the groups and the confounder."""
        n = self.n_patients
        trait, luck = rng.normal(size=(2, n))
        confounder, effect = self._confounder(rng)
        y = self._target(trait + 0.4 * luck + effect, rng)
        X = rng.normal(size=(n, _N_FEATURES))
        X[:, :_N_INFORMATIVE] += self.signal * trait[:, None]
        X[:, _N_INFORMATIVE:] += effect[:, None]
        if self.n_per_patient == 1:
            return X, y, None, confounder
        groups = np.arange(n).repeat(self.n_per_patient)
        X = X[groups] + 0.5 * rng.normal(size=(len(groups), _N_FEATURES))
        return X, y[groups], groups, None if confounder is None else confounder[groups]

    def _confounder(self, rng: np.random.Generator) -> tuple[np.ndarray | None, np.ndarray]:
        n = self.n_patients
        if self.confounder in ("batch", "one-class batches"):
            effects = [-1.0, 1.0] if self.confounder == "batch" else [-5.0, 0.0, 0.0, 5.0]
            batch = rng.permutation(n) % len(effects)
            return np.array([*"abcd"])[batch], np.array(effects)[batch]
        if self.confounder is None:
            return None, np.zeros(n)
        age = rng.normal(size=n)
        return age, age if self.confounder == "age" else 0.7 * (age**2 - 1)

    def _target(self, risk: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        if self.kind == "measurement":
            return risk
        if self.kind == "survival":
            times, ends = rng.exponential([np.exp(-risk), np.full(len(risk), 3.0)])
            return survival(times < ends, np.minimum(times, ends))
        if self.kind == "a rare class":
            return np.digitize(risk, [np.quantile(risk, 0.92)])
        return np.digitize(risk, [0] if self.kind == "two classes" else [-0.5, 0.5])


def interval(design: Design, seed: int, **options: Any) -> tuple[bool, float, float]:
    """Return whether the interval holds the signature's true score, its width, and the miss."""
    rng = np.random.default_rng(seed)
    X, y, groups, batch = design.draw(rng)
    result = gpufs.evaluate(
        _selector(), X, y, groups=groups, confounders=batch, adjusted=batch is not None, **options
    )
    class_weight = "balanced" if is_balanced(result.scoring) else None
    signature = gpufs.Signature(_selector(), class_weight=class_weight).fit(X, y, confounders=batch)
    X, y, _, batch = replace(design, n_patients=_N_NEW // design.n_per_patient).draw(rng)
    if batch is not None:  # each class of each batch then counts alike
        truth = pd.Series(signature.predict(X) == y).groupby([batch, y]).mean().mean()
    else:
        truth = check_scoring(signature, options.get("scoring"))(signature, X, y)
    low, high = result.interval
    return low <= truth <= high, high - low, np.nanmean(result.scores) - truth


def confounded(design: Design, seed: int, **options: Any) -> tuple[float, float, float, bool]:
    """Return the plain score, the adjusted one, that of pure noise, and whether p ≤ 0.05."""
    rng = np.random.default_rng(seed)
    X, y, groups, confounder = design.draw(rng)
    options |= {"groups": groups, "confounders": confounder, "random_state": seed}
    noise = replace(design, signal=0.0, confounder=None).draw(rng)[0]
    results = [
        gpufs.evaluate(_selector(), X, y, **options),
        gpufs.evaluate(_selector(), X, y, adjusted=True, n_permutations=_N_PERMUTATIONS, **options),
        gpufs.evaluate(_selector(), noise, y, adjusted=True, **options),
    ]
    plain, adjusted, chance = (np.nanmean(result.scores) for result in results)
    assert results[1].p_value is not None
    return plain, adjusted, chance, results[1].p_value <= 0.05


def added(design: Design, seed: int) -> tuple[bool, bool]:
    """Return whether a gain is found by `added_value`, and by a t-test of the folds' scores."""
    X, y, groups, covariate = design.draw(np.random.default_rng(seed))
    found = gpufs.added_value(_selector(), X, y, covariate, groups=groups, random_state=seed)
    result = gpufs.evaluate(_selector(), X, y, groups=groups, confounders=covariate)
    data = Resampling(check_matrix(X), Samples(guess_target(y, len(y))), result.all_splits)
    alone, together = score_with_covariates(
        data, covariate[:, None], result.selected, result.scoring
    ).T
    return found.p_value <= 0.05, is_beyond_noise(together - alone, data.splits)


def false_finds(
    values: str, share_of_cases: float, effect: float, seed: int
) -> tuple[float, float]:
    """Return the false share of the finds at q ≤ 0.05, and the share of 50 true features found."""
    rng = np.random.default_rng(seed)
    y = np.arange(100) < 100 * share_of_cases
    shifts = effect * np.outer(y, np.arange(1000) < 50)
    X: Any = rng.normal(size=shifts.shape) + shifts
    if values == "skewed":
        X = np.exp(1.5 * X)
    elif values == "sparse counts":
        X = sparse.csr_array(rng.poisson(np.exp(rng.normal(-2.5, 1, 1000) + 2 * shifts)))
    batch = None
    if values == "batches of unequal spread":  # the first has all the cases, and twice the spread
        batch = np.arange(100) < 50
        X = X * (1 + batch[:, None])
    is_found = gpufs.feature_tests(X, y, confounders=batch).q_values <= 0.05
    n_true = 50 if effect else 0
    return is_found[n_true:].sum() / max(is_found.sum(), 1), is_found[:n_true].sum() / 50


def excess_effect(effect: float, seed: int) -> tuple[float, float]:
    """Return by how much the top five's Cohen's d is too high, as it is seen and once shrunk."""
    y = np.arange(40) % 2
    truth = effect * (np.arange(2000) < 100)
    X = np.random.default_rng(seed).normal(size=(40, 2000)) + np.outer(y, truth)
    tests = gpufs.feature_tests(X, y)
    top = np.argsort(tests.p_values)[:5]
    cases, controls = X[y == 1][:, top], X[y == 0][:, top]
    seen = (cases - controls).mean(axis=0) / np.sqrt(
        (cases.var(0, ddof=1) + controls.var(0, ddof=1)) / 2
    )
    signs = np.sign(seen)
    return np.mean(signs * (seen - truth[top])), np.mean(signs * (tests.effects[top] - truth[top]))


def time_on_gordon() -> str:
    X, y = load("gordon")
    jobs: dict[str, Any] = {
        "tests": partial(gpufs.feature_tests, X, y),
        "study": partial(gpufs.study, X, y),
    }
    with warnings.catch_warnings(action="ignore"):
        for job in jobs.values():  # so that compiling is not timed
            job()
        times = median_seconds(jobs, 3)
    share = times["tests"] / times["study"]
    return f"On gordon, feature_tests takes {times['tests']:.2f} s, {share:.0%} of a study."


def _quietly(simulate: Callable[[int], Any], seed: int) -> Any:
    with single_threaded(), warnings.catch_warnings(action="ignore"):
        return simulate(seed)


def _tables(run: Callable[..., np.ndarray]) -> Iterator[list[str]]:
    """Yield the rows of each table, with an empty one between two tables."""
    yield ["interval for", "covers", "width over the least that would cover 95%"]
    studies: dict[str, tuple[Design, dict[str, Any]]] = {
        f"{kind}, {strength}": (Design(kind, signal), {})
        for kind in KINDS
        for strength, signal in (("weak", 0.5), ("strong", 2.0))
    }
    studies["four samples a patient, weak"] = Design(signal=0.7, n_patients=30, n_per_patient=4), {}
    studies["the same, strong"] = Design(signal=2.0, n_patients=30, n_per_patient=4), {}
    studies["two classes, 4 repeats"] = Design(signal=0.5), {"n_repeats": 4}
    studies["measurement, 4 repeats"] = Design("measurement", 0.5), {"n_repeats": 4}
    rare = Design("a rare class", signal=1.0, n_patients=100)
    studies["8 cases of 100, balanced accuracy"] = rare, {"scoring": "balanced_accuracy"}
    studies["two classes, strong, F1"] = Design(signal=2.0), {"scoring": "f1"}
    studies["adjusted for a batch"] = Design(signal=1.0, n_patients=80, confounder="batch"), {}
    for title, (design, options) in studies.items():
        covers, widths, misses = run(partial(interval, design, **options)).T
        ratio = np.median(widths) / (2 * np.quantile(np.abs(misses), 0.95))
        yield [title, f"{covers.mean():.1%}", f"{ratio:.1f}"]

    yield []
    yield ["confounder alone", "score", "adjusted", "pure noise", "p ≤ 0.05", "with a real signal"]
    batch = Design(confounder="batch", n_patients=80)
    studies = {
        "batch": (batch, {}),
        "one-class batches": (replace(batch, confounder="one-class batches"), {}),
        "age": (replace(batch, confounder="age"), {}),
        "batch, ROC AUC": (batch, {"scoring": "roc_auc"}),
        "age, three classes, balanced accuracy": (
            replace(batch, kind="three classes", confounder="age"),
            {"scoring": "balanced_accuracy"},
        ),
        "batch, three samples a patient": (replace(batch, n_patients=50, n_per_patient=3), {}),
        "curved age, R²": (replace(batch, kind="measurement", confounder="curved age"), {}),
        "age, concordance": (replace(batch, kind="survival", confounder="age"), {}),
    }
    for title, (design, options) in studies.items():
        *scores, level = run(partial(confounded, design, **options)).mean(axis=0)
        real = partial(confounded, replace(design, signal=1.5), **options)
        power = run(real, _SHARE_FOR_POWER)[:, -1].mean()
        yield [title, *(f"{score:.2f}" for score in scores), f"{level:.1%}", f"{power:.0%}"]

    yield []
    yield ["added value to age", "level", "power", "power of a t-test of the scores"]
    designs = {kind: Design(kind, n_patients=100, confounder="age") for kind in KINDS}
    designs["curved age"] = Design(n_patients=100, confounder="curved age")
    designs["four samples a patient"] = replace(designs["two classes"], n_per_patient=4)
    for title, design in designs.items():
        level = run(partial(added, design))[:, 0].mean()
        power, of_t_test = run(partial(added, replace(design, signal=0.65))).mean(axis=0)
        yield [title, f"{level:.1%}", f"{power:.0%}", f"{of_t_test:.0%}"]

    yield []
    yield ["q ≤ 0.05", "false finds, no effect", "with 50 true features", "of those, found"]
    for values, share in (
        ("normal", 0.5),
        ("skewed", 0.08),
        ("sparse counts", 0.5),
        ("sparse counts", 0.08),
        ("batches of unequal spread", 0.25),
    ):
        null = run(partial(false_finds, values, share, 0.0))[:, 0].mean()
        false, found = run(partial(false_finds, values, share, 1.3)).mean(axis=0)
        yield [f"{values}, {share:.0%} cases", f"{null:.1%}", f"{false:.1%}", f"{found:.0%}"]

    yield []
    yield ["excess d of the top five", "as seen", "shrunk"]
    for effect in (0.0, 0.5, 1.5):
        seen, shrunk = run(partial(excess_effect, effect)).mean(axis=0)
        yield [f"true d of {effect:g}", f"{seen:+.2f}", f"{shrunk:+.2f}"]


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.calibration", description=__doc__)
    parser.add_argument("--studies", type=int, default=200, help="for each figure (default: 200)")
    parser.add_argument("--jobs", type=int, default=n_threads())
    options = parser.parse_args(arguments)

    def run(simulate: Callable[[int], Any], share: float = 1.0) -> np.ndarray:
        seeds = range(math.ceil(share * options.studies))
        jobs = (delayed(_quietly)(simulate, seed) for seed in seeds)
        return np.array(Parallel(options.jobs)(jobs), np.float64)

    print(
        f"Each figure is of {options.studies} simulated studies, but those with a real signal "
        f"beside a confounder of {math.ceil(_SHARE_FOR_POWER * options.studies)}.\n"
    )
    is_header = True
    for row in _tables(run):
        print(f"| {' | '.join(row)} |" if row else "", flush=True)
        if is_header:
            print("| --- " * len(row) + "|")
        is_header = not row
    if "GPUFS_DATA" in os.environ:
        print(f"\n{time_on_gordon()}")


if __name__ == "__main__":
    main()
