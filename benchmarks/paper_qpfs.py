"""Table 1 and Figure 1 of "Scaling-up Quadratic Programming Feature Selection"."""

import argparse
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import gpufs
from benchmarks import studies
from benchmarks.measuring import peak_megabytes, print_machine, timed

RATE = 0.03
SYSTEMS: dict[str, dict[str, Any]] = {
    "QPFS": {"solver": "qp"},
    "QPFS + Nyström": {"solver": "qp", "nystrom": RATE},
    "QPFS-SMO": {},
    "QPFS-SMO + Nyström": {"nystrom": RATE},
}


def prepare_fit(system: str, X: np.ndarray, y: np.ndarray) -> partial[gpufs.QPFS]:
    """Load the code on a small problem, so that it counts in neither time nor memory."""
    selector = gpufs.QPFS(**SYSTEMS[system])
    selector.fit(*gpufs.datasets.make_microarray(28, 200))
    return partial(selector.fit, X, y)


def table(data: dict[str, tuple[np.ndarray, np.ndarray]]) -> None:
    print("| data | system | seconds | MB | of SMO's top 50 |\n| --- | --- | --- | --- | --- |")
    for name, (X, y) in data.items():
        exact = set(gpufs.QPFS().fit(X, y).order_[:50])
        for system in SYSTEMS:
            try:
                selector, seconds = timed(prepare_fit(system, X, y))
            except MemoryError as error:
                print(f"| {name} | {system} | {str(error).partition(', but')[0]} | | |")
                continue
            peak, shared = (
                peak_megabytes(prepare_fit, system, X, y),
                exact & set(selector.order_[:50]),
            )
            print(f"| {name} | {system} | {seconds:.3g} | {peak:.0f} | {len(shared)} |", flush=True)


def figure(X: np.ndarray, y: np.ndarray, file: Path, systems: list[str]) -> None:
    picture = Figure((7, 4), layout="constrained")
    axes = picture.subplots()
    selectors: dict[str, Any] = {name: gpufs.QPFS(**SYSTEMS[name]) for name in systems}
    for name, selector in (selectors | {"mRMR": gpufs.MRMR(400)}).items():
        curve = gpufs.error_curve(selector, X, y, n_jobs=-1, progress=True)
        mean, error = 100 * curve.mean, 100 * curve.standard_error
        axes.plot(curve.n_features, mean, label=name)
        axes.fill_between(curve.n_features, mean - error, mean + error, alpha=0.12)
        shown = np.isin(curve.n_features, [10, 20, 50, 100, 400])
        print(f"{name}: % error at {curve.n_features[shown]}: {mean[shown].round(1)}", flush=True)
    axes.set(xscale="log", xlabel="features", ylabel="test error (%)", title="Colon, 100 splits")
    axes.legend()
    picture.savefig(file, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--gcm",
        nargs="+",
        metavar="FILE",
        help="GCM's .res or .gct files, each followed by its .cls file",
    )
    parser.add_argument("--figure", type=Path, default=Path("docs/images/colon-error.png"))
    parser.add_argument(
        "--quick", action="store_true", help="leave the standard form out of the figure"
    )
    options = parser.parse_args()
    print_machine()

    data = {"Colon": studies.load("colon"), "SRBCT": studies.load("srbct", training_rows=True)}
    if options.gcm:
        data["GCM"] = studies.load_gcm(options.gcm)
    else:
        data["synthetic 190 × 16,063"] = gpufs.datasets.make_microarray()
    table(data)
    systems = [name for name in SYSTEMS if not (options.quick and name == "QPFS")]
    figure(*data["Colon"], options.figure, systems)


if __name__ == "__main__":
    main()
