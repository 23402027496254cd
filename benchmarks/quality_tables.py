"""What the benchmark of selection quality measures, and its tables in Markdown."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from benchmarks.studies import N_FOLDS

SIZES = (5, 10, 20, 50)
N_REPEATS = 2
TOP = 20  # features compared for stability


@dataclass(frozen=True)
class Outcome:
    """One method on one study."""

    errors: np.ndarray  # (folds, sizes), times 100
    picks: Sequence[np.ndarray]  # for each fold, best first
    seconds: float  # to select in one fold: the median

    @property
    def stability(self) -> float:
        """The per cent of the top 20 that two folds have in common, over all pairs of folds."""
        tops = [set(picks[:TOP].tolist()) for picks in self.picks]
        return 100 * float(np.mean([len(a & b) for a, b in combinations(tops, 2)])) / TOP


Results = Mapping[str, Mapping[str, Outcome]]  # by method's title, then by study


def noise_of(differences: np.ndarray) -> float:
    """Return the standard error of the folds' mean, widened because their training rows overlap.

    The variance is multiplied by 1/folds + test rows/training rows, in place of 1/folds.
    """
    return float(differences.std(ddof=1) * np.sqrt(1 / len(differences) + 1 / (N_FOLDS - 1)))


def summary(results: Results, studies: Sequence[str]) -> str:
    """Return the means over the studies, for each method that ran on all of them.

    Each is set against the first. The standard error of that difference is over the studies, or for
    a single study over its folds.
    """
    complete = {
        title: [outcomes[study] for study in studies]
        for title, outcomes in results.items()
        if all(study in outcomes for study in studies)
    }
    if not complete:
        return ""
    first = next(iter(complete))
    errors = {title: np.array([each.errors for each in some]) for title, some in complete.items()}
    rows = []
    for title, outcomes in complete.items():
        rows.append(
            [
                title,
                *(f"{error:.1f}" for error in errors[title].mean(axis=(0, 1))),
                f"{errors[title].mean():.1f}",
                "" if title == first else _difference(errors[title] - errors[first]),
                f"{np.mean([each.stability for each in outcomes]):.0f}%",
                f"{np.mean([each.seconds for each in outcomes]):.3f}",
            ]
        )
    sizes = [f"k = {size}" for size in SIZES]
    return markdown(["method", *sizes, "mean", f"against {first}", "stability", "seconds"], rows)


def _difference(differences: np.ndarray) -> str:
    """Format the mean and standard error of differences (studies, folds, sizes)."""
    if len(differences) == 1:
        noise = noise_of(differences[0].mean(axis=1))
    else:
        noise = differences.mean(axis=(1, 2)).std(ddof=1) / np.sqrt(len(differences))
    return f"{differences.mean():+.1f} ± {noise:.1f}".replace("-", "−")


def by_study(results: Results, studies: Sequence[str]) -> str:
    """Return each method's mean error on each study, and the noise in a difference of two."""
    rows = [
        [title, *(f"{some[study].errors.mean():.1f}" if study in some else "" for study in studies)]
        for title, some in results.items()
        if some.keys() & set(studies)
    ]
    noises = []
    for study in studies:
        folds = [some[study].errors.mean(axis=1) for some in results.values() if study in some]
        pairs = [noise_of(a - b) for a, b in combinations(folds, 2)]
        noises.append(f"± {np.median(pairs):.1f}" if pairs else "")
    return markdown(["method", *studies], [*rows, ["Noise in a difference", *noises]])


def markdown(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))
