"""Record a release: its public signatures and flags, and a pickle of everything that it returns.

Run this file by its path, with that release as the only gpufs that Python can import:

    git worktree add ../release COMMIT
    PYTHONPATH=../release python tests/release/record.py
"""

import argparse
import dataclasses
import inspect
import json
import pickle
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy import sparse

import gpufs
from gpufs.cli.arguments import make_parser

SELECTORS = {
    "QPFS": lambda: gpufs.QPFS(4),
    "QPFS-correlation": lambda: gpufs.QPFS(theta=0.4, measure="correlation"),
    "MRMR": lambda: gpufs.MRMR(4, criterion="quotient"),
    "L1SVC": lambda: gpufs.L1SVC(0.3, standardize=True, impute=True),
    "L1SVC-entry": lambda: gpufs.L1SVC(n_features_to_select=3, impute=True),
    "QPFSCV": lambda: gpufs.QPFSCV(3, thetas=[0.3, 0.8], n_features=[2, 5]),
    "L1SVCCV": lambda: gpufs.L1SVCCV(3, Cs=[0.1, 0.5], impute=True),
    "StabilitySelection": lambda: gpufs.StabilitySelection(gpufs.QPFS(3), n_subsamples=5),
}
RESULTS = {
    "QPFSPath": lambda X, y: gpufs.qpfs_path(X, y, [0.3, 0.8], cv=2),
    "L1SVMPath": lambda X, y: gpufs.l1svm_path(X, y, [0.1, 0.5], cv=2, impute=True),
    "L1SVMBounds": lambda X, y: gpufs.l1svm_bounds(X, y, impute=True),
    "ErrorCurve": lambda X, y: gpufs.error_curve(gpufs.QPFS(), X, y, n_features=[2, 5], cv=3),
    "Dataset": lambda X, y: _read_back(X, y),
}
LAYERS = {
    "QPFSLayer": lambda: gpufs.layers.QPFSLayer(repair=True, tol=1e-8),
    "L1SVMLayer": lambda: gpufs.layers.L1SVMLayer(smoothing=0.1),
}


def study():
    """Return a synthetic frame with one missing value, and three classes."""
    rng = np.random.RandomState(0)  # whose stream NumPy has frozen
    y = np.arange(36) % 3
    X = rng.normal(size=(36, 10))
    X[:, :4] += 2 * rng.normal(size=(3, 4))[y]
    X[5, 2] = np.nan
    return pd.DataFrame(X, columns=[f"g{j}" for j in range(10)]), np.array(list("abc"))[y]


def _read_back(X, y):
    with TemporaryDirectory() as folder:
        X.assign(status=y).to_csv(file := Path(folder) / "study.csv", index_label="sample")
        return gpufs.io.read(file, target="status")


def selector_answers(selector, X):
    answers = {name: value for name, value in vars(selector).items() if name.endswith("_")}
    answers["transform"] = selector.transform(X)
    answers["names"] = selector.get_feature_names_out()
    if hasattr(selector, "predict"):
        answers["predict"] = selector.predict(X)
        answers["decision_function"] = selector.decision_function(X)
    return answers


def result_answers(result):
    answers = {field.name: getattr(result, field.name) for field in dataclasses.fields(result)}
    return {name: v.toarray() if sparse.issparse(v) else v for name, v in answers.items()}


def layer_answers(layer, X, y):
    import torch

    values = torch.tensor(X.fillna(0).to_numpy())
    if isinstance(layer, gpufs.layers.QPFSLayer):
        return {"weights": layer(values.T.corrcoef(), values.mean(dim=0), 0.2).numpy()}
    w, b = layer(values, torch.tensor(y == "a"), 0.2)
    return {"w": w.numpy(), "b": b.numpy()}


def signatures(modules):
    """Return the parameters of each public function, class and method: (name, kind, default)."""
    found = {}
    for module in modules:
        for name in module.__all__:
            item = getattr(module, name)
            if callable(item):
                found[f"{module.__name__}.{name}"] = parameters(item)
            for method in ("fit", "transform", "predict", "decision_function", "score", "forward"):
                if inspect.isclass(item) and hasattr(item, method):
                    found[f"{module.__name__}.{name}.{method}"] = parameters(getattr(item, method))
    return found


def parameters(function):
    listed = inspect.signature(function).parameters.values()
    return [
        [p.name, p.kind.name, None if p.default is p.empty else repr(p.default)] for p in listed
    ]


def flags():
    """Return the default and the choices of each command's flags."""
    (commands,) = (a for a in make_parser()._actions if isinstance(a, argparse._SubParsersAction))
    return {
        command: {
            flag: {"default": action.default, "choices": list(action.choices or [])}
            for action in parser._actions
            for flag in action.option_strings or [action.dest]
        }
        for command, parser in commands.choices.items()
    }


def main():
    folder = Path(__file__).with_name(gpufs.__version__)
    folder.mkdir(exist_ok=True)
    modules = [gpufs, gpufs.datasets, gpufs.io, gpufs.plot, gpufs.layers]
    for name, table in {"signatures": signatures(modules), "flags": flags()}.items():
        lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in table.items())
        (folder / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")

    X, y = study()
    stored = {}
    for name, make in SELECTORS.items():
        selector = make().fit(X, y)
        stored[name] = selector, selector_answers(selector, X)
    for name, make in RESULTS.items():
        result = make(X, y)
        stored[name] = result, result_answers(result)
    for name, make in LAYERS.items():
        stored[name] = make(), layer_answers(make(), X, y)
    for name, (item, answers) in stored.items():
        (folder / f"{name}.pickle").write_bytes(pickle.dumps((item, repr(item), answers)))


if __name__ == "__main__":
    main()
