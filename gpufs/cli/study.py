"""What `select` and `sweep` share: reading the study, saying what was understood, and options."""

from argparse import Namespace
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from gpufs import io
from gpufs.cli.output import say
from gpufs.inputs.target import check_target

_APPLIES_TO = {
    "theta": ["qpfs"],
    "rank_by": ["qpfs"],
    "binning": ["qpfs", "mrmr"],
    "bins": ["qpfs", "mrmr"],
    "C": ["l1svm"],
    "class_weight": ["l1svm"],
}
_MOST_CLASSES_SHOWN = 30


def method_options(options: Namespace) -> dict[str, Any]:
    """Return the selector's keyword arguments. A flag that would do nothing is an error."""
    for name, methods in _APPLIES_TO.items():
        if getattr(options, name) is not None and options.method not in methods:
            raise ValueError(
                f"--{name.replace('_', '-')} applies only to --method {' or '.join(methods)}."
            )
    if options.bins and options.binning not in ("quantile", "uniform"):
        raise ValueError("--bins needs --binning quantile or uniform.")
    if options.method == "l1svm":
        return {"standardize": True, "impute": True, "class_weight": options.class_weight}
    given = {
        "rank_by": options.rank_by,
        "binning": options.binning,
        "n_bins": options.bins,
        "target": options.target_type,
    }
    return {name: value for name, value in given.items() if value is not None}


def load(options: Namespace) -> io.Dataset:
    names = (
        "target",
        "labels",
        "features_in",
        "ignore",
        "drop_unlabeled",
        "sheet",
        "labels_sheet",
        "decimal",
        "max_size",
    )
    header = None if options.header is None else options.header == "yes"
    study = io.read(options.file, header=header, **{name: getattr(options, name) for name in names})
    n_missing = np.count_nonzero(np.isnan(study.X.data if sparse.issparse(study.X) else study.X))
    size = f"{study.X.shape[0]:,} samples, {study.X.shape[1]:,} features"
    notes = [f"{options.file.name}: {size}, {n_missing:,} missing values.", *study.notes]
    for note in notes:
        say(note)
    if study.y is None:
        raise ValueError("Name the labels, with --target NAME or --labels FILE.")

    target = check_target(study.y, len(study.y), options.target_type or "auto")
    if target.classes is None:
        if options.method == "l1svm":
            raise ValueError(
                "The target is continuous, but l1svm needs classes. Use --method qpfs."
            )
        more = [
            f"The target is continuous, from {target.values.min():g} to {target.values.max():g}."
        ]
    else:
        study = replace(study, y=study.y.astype(str) if study.y.dtype.kind == "f" else study.y)
        sizes = [
            f"{name} ({n})"
            for name, n in zip(target.classes, np.bincount(target.values), strict=True)
        ]
        rest = ", ..." * (len(sizes) > _MOST_CLASSES_SHOWN)
        more = [f"{len(sizes)} classes: {', '.join(sizes[:_MOST_CLASSES_SHOWN])}{rest}."]
    if options.method == "l1svm":
        more.append(
            "Features are standardised, and missing values filled with the mean, from the "
            "training rows."
        )
    elif n_missing:
        more.append("A missing value joins its feature's commonest level.")
    for note in more:
        say(note)
    return replace(study, notes=(*notes, *more))
