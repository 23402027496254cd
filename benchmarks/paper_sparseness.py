"""Figures 1 and 2 of "Control of Sparseness for Feature Selection", and Table 1's criteria."""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.linear_model import LinearRegression, QuantileRegressor
from sklearn.svm import SVC

import gpufs


def figure_1(axes: Axes) -> None:
    """Equation 18: three points, one weight, absolute loss and no intercept."""
    x, y, w = np.array([0.5, -2, 5]), np.array([1, -1, -1]), np.linspace(-0.6, 1, 321)
    errors = 1 - np.outer(y * x, w)
    for number, error in enumerate(errors, start=1):
        axes.plot(w, error, "--", color="grey", linewidth=0.8)
        axes.annotate(f" e{number}", (w[-1], error[-1]), color="grey", va="center")
    axes.vlines([-0.2, 0.5], -1, 25, "black", ":", label="feasible region")
    for C in (0.2, 1.5, 5):
        model = gpufs.L1SVC(C, loss="absolute", fit_intercept=False).fit(x[:, None], y)
        (line,) = axes.plot(w, np.abs(w) + C * np.abs(errors).sum(axis=0), label=f"J(w), C = {C}")
        axes.plot(model.coef_[0], model.objective_, "o", color=line.get_color())
        print(f"C = {C}: w = {model.coef_.item():.3g}, J = {model.objective_.item():.3g}")
    axes.set(
        xlabel="w",
        xlim=(-0.6, 1.12),
        ylim=(-1, 25),
        title="Figure 1: the dots are gpufs's solutions",
    )
    axes.legend(loc="upper right")


def figure_2(axes: Axes) -> None:
    """The paper does not give its points. These are synthetic, and differ mostly in x2."""
    y = np.repeat([-1, 1], 10)
    X = np.random.default_rng(6).normal(size=(20, 2)) * [1.2, 0.6] + np.outer(y, [0.5, 1.0])
    models = {
        "LP, C = 0.1": gpufs.L1SVC(0.1),
        "LP, C = 10": gpufs.L1SVC(10.0),
        "L2 SVM": SVC(kernel="linear", C=1e6),
        "least squares": LinearRegression(),
        "least absolute error": QuantileRegressor(alpha=0),
    }
    for label, marker in ((-1, "o"), (1, "x")):
        axes.plot(*X[y == label].T, marker, color="black")
    x1 = np.array([X[:, 0].min() - 0.3, X[:, 0].max() + 0.3])
    for (name, model), style in zip(models.items(), ["-", "-", "--", ":", "-."], strict=True):
        (w1, w2), (b,) = np.ravel(model.fit(X, y).coef_), np.ravel(model.intercept_)
        axes.plot(x1, -(w1 * x1 + b) / w2, style, label=name)
        print(f"{name:<22} w = ({w1:.3f}, {w2:.3f}), b = {b:.3f}")
    bounds = gpufs.l1svm_bounds(X, y)
    print(f"C_min {bounds.C_min[0]:.3f}, C_max {bounds.C_max[0]:.3f}")
    print(f"centroid term {bounds.centroid[0].round(1)}")
    axes.set(xlabel="x1", ylabel="x2", title="Figure 2, on synthetic points")
    axes.legend(fontsize="small")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--figure", type=Path, default=Path("docs/images/sparseness.png"))
    picture = Figure((11, 4.5), layout="constrained")
    file = parser.parse_args().figure
    figure_1(picture.add_subplot(1, 2, 1))
    figure_2(picture.add_subplot(1, 2, 2))
    picture.savefig(file, dpi=90)


if __name__ == "__main__":
    main()
