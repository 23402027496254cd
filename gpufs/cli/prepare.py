"""What `select` and `sweep` share: reading the data, choosing the method, and saying so."""

from argparse import Namespace
from dataclasses import replace

import numpy as np
from scipy import sparse

from gpufs.cli import variables
from gpufs.cli.messages import say
from gpufs.cli.reading import read_dataset
from gpufs.inputs.samples import check_samples
from gpufs.inputs.target import Classes, Survival, Target
from gpufs.inputs.target_checks import check_target
from gpufs.io import Dataset
from gpufs.report.methods import METHODS, find_method
from gpufs.report.methods.interface import Method

_MOST_CLASSES_SHOWN = 30


def prepare(options: Namespace) -> tuple[Dataset, Method]:
    """Return the labelled data set, whose notes are all that was said, and the method for it."""
    _refuse_idle_flags(options)
    variables.check_survival_flags(options)
    dataset = read_dataset(options)
    X = dataset.X
    n_missing = int(np.isnan(X.data if sparse.issparse(X) else X).sum())
    size = f"{X.shape[0]:,} samples, {X.shape[1]:,} features, {n_missing:,} missing values"
    on_reading = [f"{options.file.name}: {size}.", *dataset.notes]
    for note in on_reading:
        say(note)
    if dataset.y is None:
        raise ValueError("Name the labels, with --target NAME or --labels FILE.")

    dataset = replace(dataset, notes=())
    confounders = None
    if options.time:
        dataset = variables.with_survival(dataset, options)
    if options.adjust_for:
        dataset, confounders = variables.take_confounders(dataset, options.adjust_for)
    dataset, kept = variables.take_kept(dataset, options.keep or [])
    target = check_target(dataset.y, dataset.X.shape[0], options.target_type or "auto")
    samples = check_samples(target, confounders=confounders)
    method = find_method(options.method)(vars(options), samples, kept)
    on_method = [_describe(target), *dataset.notes, *method.notes(n_missing)]
    for note in on_method:
        say(note)
    return replace(dataset, y=target.labels, notes=(*on_reading, *on_method)), method


def _refuse_idle_flags(options: Namespace) -> None:
    """Raise for a flag that would do nothing."""
    flags_of = {name: find_method(name).flags for name in METHODS}
    for flag, value in vars(options).items():
        users = [name for name, flags in flags_of.items() if flag in flags]
        if value is not None and users and options.method not in users:
            spelled = "--" + flag.replace("_", "-")
            listed = " or ".join(filter(None, [", ".join(users[:-1]), users[-1]]))
            raise ValueError(f"{spelled} applies only to --method {listed}.")
    if options.measure not in (None, "mutual_info") and options.binning:
        raise ValueError("--binning applies only to --measure mutual_info.")
    if options.adjust_for and options.measure != "signed_correlation":
        raise ValueError("--adjust-for needs --measure signed_correlation.")
    if options.bins and options.binning not in ("quantile", "uniform"):
        raise ValueError("--bins needs --binning quantile or uniform.")


def _describe(target: Target) -> str:
    if isinstance(target, Survival):
        return (
            f"The target is survival: {target.events.sum():,} events and "
            f"{(~target.events).sum():,} censored, at times up to {target.values.max():g}."
        )
    if not isinstance(target, Classes):
        return f"The target is continuous, from {target.values.min():g} to {target.values.max():g}."
    counted = [f"{name} ({n})" for name, n in zip(target.classes, target.sizes, strict=True)]
    if len(counted) > _MOST_CLASSES_SHOWN:
        counted[_MOST_CLASSES_SHOWN:] = ["..."]
    return f"{len(target.classes)} classes: {', '.join(counted)}."
