"""The tables of `SignatureCV` beside `cv.glmnet`, in Markdown."""

from collections.abc import Mapping, Sequence

import numpy as np

from benchmarks.quality_tables import markdown, noise_of

# One study's scores (folds, rivals), ours first, by the metric and the most features allowed.
Scores = Mapping[tuple[str, int | None], np.ndarray]

LEGEND = """\
Each cell is SignatureCV / lasso / elastic net, or with few features SignatureCV / lasso, which is
grouped for more than two classes. Error and the halved Brier score are per cent.
† differs from ours by over two standard errors of the folds. ± is one, over the studies."""

_DECIMALS = {"error": 1, "Brier": 1, "RMSE": 3, "concordance": 3, "features": 0}


def table(results: Mapping[str, Scores], subsets: Mapping[str, Sequence[str]]) -> str:
    """Return a row for each study, then the means of all of them and of each named subset."""
    columns = list(next(iter(results.values())))
    rows = [
        [name, *(_study_cell(metric, scores[metric, most]) for metric, most in columns)]
        for name, scores in results.items()
    ]
    groups = {"all": list(results)}
    groups |= {title: list(names) for title, names in subsets.items() if len(names) < len(results)}
    for title, names in groups.items():
        if len(names) > 1:
            rows += _summary(f"{title} ({len(names)})", [results[name] for name in names])
    header = [metric if most is None else f"{metric}, ≤ {most}" for metric, most in columns]
    return markdown(["study", *header], rows)


def _study_cell(metric: str, folds: np.ndarray) -> str:
    figures = [_format(metric, mean) for mean in folds.mean(axis=0)]
    for rival in range(1, len(figures)):
        differences = folds[:, 0] - folds[:, rival]
        is_clear = abs(differences.mean()) > 2 * noise_of(differences)
        if is_clear and metric != "features" and figures[rival] != figures[0]:
            figures[rival] += "†"
    return " / ".join(figures)


def _summary(title: str, studies: Sequence[Scores]) -> list[list[str]]:
    """Return a row of means, and one of paired differences with their standard errors."""
    means, gaps = [f"**Mean, {title}**"], ["Ours minus theirs"]
    for metric, most in studies[0]:
        by_study = np.array([scores[metric, most].mean(axis=0) for scores in studies])
        means.append(" / ".join(_format(metric, mean) for mean in by_study.mean(axis=0)))
        differences = [by_study[:, 0] - rival for rival in by_study.T[1:]]
        gaps.append(
            "" if metric == "features" else " / ".join(_gap(metric, d) for d in differences)
        )
    return [means, gaps]


def _gap(metric: str, differences: np.ndarray) -> str:
    noise = differences.std(ddof=1) / np.sqrt(len(differences))
    return f"{_format(metric, differences.mean(), sign='+')} ± {_format(metric, noise)}"


def _format(metric: str, value: float, sign: str = "") -> str:
    return f"{value:{sign}z.{_DECIMALS[metric]}f}".replace("-", "−")
