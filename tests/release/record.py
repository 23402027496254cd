"""Record a release: its public signatures and flags, and all that it returns, saves and prints.

Run this file by its path, with that release as the only gpufs that Python can import:

    git worktree add ../release COMMIT
    PYTHONPATH=../release python tests/release/record.py
"""

import argparse
import dataclasses
import inspect
import json
import pickle
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.pipeline import make_pipeline

import gpufs
from gpufs import cli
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
    "QPFS-signed": lambda: gpufs.QPFS(4, measure="signed_correlation", keep=["g7"]),
    "JMI": lambda: gpufs.JMI(4),
    "CMIM": lambda: gpufs.CMIM(4),
}
RESULTS = {
    "QPFSPath": lambda X, y: gpufs.qpfs_path(X, y, [0.3, 0.8], cv=2),
    "L1SVMPath": lambda X, y: gpufs.l1svm_path(X, y, [0.1, 0.5], cv=2, impute=True),
    "L1SVMBounds": lambda X, y: gpufs.l1svm_bounds(X, y, impute=True),
    "ErrorCurve": lambda X, y: gpufs.error_curve(gpufs.QPFS(), X, y, n_features=[2, 5], cv=3),
    "Dataset": lambda X, y: _read_back(X, y),
    "Evaluation": lambda X, y: gpufs.evaluate(
        gpufs.QPFS(3), X, y, cv=3, n_repeats=2, n_permutations=4
    ),
    "Comparison": lambda X, y: gpufs.compare({"JMI": gpufs.JMI(1)}, X, y, n_features=[2, 5], cv=3),
}
# Each is fitted on the counts of `clinical_study`, against the column or columns that it names.
SIGNATURES = {
    "Signature-two-classes": (lambda: gpufs.Signature(gpufs.QPFS(3)), "ill"),
    "Signature-classes": (lambda: gpufs.Signature(gpufs.JMI(3), class_weight="balanced"), "status"),
    "Signature-measurement": (lambda: gpufs.Signature(gpufs.MRMR(3)), "dose"),
    "Signature-survival": (lambda: gpufs.Signature(gpufs.QPFS(3)), ["died", "days"]),
    "Signature-own-rule": (lambda: gpufs.Signature(gpufs.L1SVC(0.3, impute=True)), "status"),
    "Signature-counts": (
        lambda: gpufs.Signature(make_pipeline(gpufs.CountTransformer(), gpufs.QPFS(3))),
        "status",
    ),
}
# The flags of `gpufs sweep`, and those of `gpufs predict` for the signature that it saves.
# 0.2.0 could save a kept date, but not predict from it.
SWEEPS = {
    "sweep-classes": ("--target status --repeats 2 --permutations 3", "--target status"),
    "sweep-two-classes": ("--target ill --method l1svm --scoring roc_auc", "--target ill"),
    "sweep-measurement": ("--target dose --method mrmr --groups patient", "--target dose"),
    "sweep-survival": (
        "--time days --event died --method qpfs-signed --adjust-for age",
        "--time days --event died",
    ),
    "sweep-kept": (
        "--target status --method qpfs-signed --transform logcpm --keep grade --keep age",
        "--target status",
    ),
    "sweep-dates": ("--target ill --method univariate --keep drawn", None),
}
LAYERS = {
    "QPFSLayer": lambda: gpufs.layers.QPFSLayer(repair=True, tol=1e-8),
    "L1SVMLayer": lambda: gpufs.layers.L1SVMLayer(smoothing=0.1),
}

_METHODS = ("fit", "transform", "predict", "decision_function", "score", "forward", "save")


def study():
    """Return a synthetic frame with one missing value, and three classes."""
    rng = np.random.RandomState(0)  # whose stream NumPy has frozen
    y = np.arange(36) % 3
    X = rng.normal(size=(36, 10))
    X[:, :4] += 2 * rng.normal(size=(3, 4))[y]
    X[5, 2] = np.nan
    return pd.DataFrame(X, columns=[f"g{j}" for j in range(10)]), np.array(list("abc"))[y]


def clinical_study():
    """Return synthetic counts, and a table with each kind of target and of variable."""
    X, status = study()
    rng = np.random.RandomState(1)
    clinic = {
        "status": status,
        "ill": np.where(status == "a", "yes", "no"),
        "dose": (X.g0 - X.g1 + rng.normal(size=36)).round(3),
        "days": np.ceil(100 * rng.exponential(np.exp(-X.g0 / 2))),
        "died": rng.random_sample(36) < 0.7,
        "age": rng.randint(30, 80, 36),
        "grade": rng.choice(["high", "low", "mid"], 36),
        "drawn": (np.datetime64("2020-01-01") + rng.randint(0, 900, 36)).astype(str),
        "patient": [f"p{row // 2}" for row in range(36)],
    }
    ids = pd.Index([f"s{row}" for row in range(36)], name="sample")
    return (100 * 2 ** (X / 2)).round().set_axis(ids), pd.DataFrame(clinic).set_axis(ids)


def labels(clinic, columns):
    return clinic[columns] if isinstance(columns, str) else clinic[columns].to_records(index=False)


def run_on_files(command, flags):
    """Run a command on `clinical_study` in the working folder, and return its JSON."""
    counts, clinic = clinical_study()
    counts.to_csv("counts.csv")
    clinic.to_csv("clinic.csv")
    arguments = [*command, "counts.csv", "--labels", "clinic.csv", *flags.split()]
    assert cli.main([*arguments, "-o", "figures.json"]) == 0
    return json.loads(Path("figures.json").read_text("utf-8"))


def sweep_figures(name):
    """Also write the signature to saved.json."""
    flags = f"{SWEEPS[name][0]} --folds 3 --subsamples 4 --no-progress --save saved.json"
    return run_on_files(["sweep"], flags)


def signature_answers(signature, X):
    answers = {"predict": signature.predict(X), "decisions": signature.decision_function(X)}
    return answers | {"features": signature.features_}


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
            for method in _METHODS:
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
    folder = Path(__file__).resolve().with_name(gpufs.__version__)
    folder.mkdir(exist_ok=True)
    modules = [gpufs, gpufs.datasets, gpufs.io, gpufs.plot, gpufs.layers, gpufs.tl]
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
    counts, clinic = clinical_study()
    transformer = gpufs.CountTransformer().fit(counts)
    stored["CountTransformer"] = transformer, transformer.transform(counts)
    for name, (make, columns) in SIGNATURES.items():
        signature = make().fit(counts, labels(clinic, columns))
        signature.save(folder / f"{name}.json")
        stored[name] = signature, signature_answers(signature, counts)
    for name, (item, answers) in stored.items():
        (folder / f"{name}.pickle").write_bytes(pickle.dumps((item, repr(item), answers)))

    for name, (_, predict_flags) in SWEEPS.items():
        with TemporaryDirectory() as scratch, chdir(scratch):
            outputs = {
                "sweep": sweep_figures(name),
                "signature": json.loads(Path("saved.json").read_text("utf-8")),
            }
            if predict_flags:
                outputs["predict"] = run_on_files(["predict", "saved.json"], predict_flags)
        (folder / f"{name}.json").write_text(json.dumps(outputs) + "\n", "utf-8")


if __name__ == "__main__":
    main()
