"""`gpufs select`."""

from argparse import Namespace
from typing import Any

from gpufs import L1SVC, MRMR, QPFS
from gpufs.cli import output
from gpufs.cli.study import load, method_options
from gpufs.io import Dataset
from gpufs.report.ranking import entry_rows, selector_rows

_DEFAULT_K = 50


def run(options: Namespace) -> int:
    output.check_destinations([options.output], [options.file, options.labels])
    settings, study = method_options(options), load(options)
    k = min(options.k or _DEFAULT_K, study.X.shape[1])
    if options.k and options.k > k:
        output.say(
            f"warning: -k is {options.k}, but there are only {k} features, so all are listed."
        )
    rows = _rank(study, k, options, settings)
    output.deliver(rows, options.output, rows)
    return 0


def _rank(study: Dataset, k: int, options: Namespace, settings: dict[str, Any]) -> output.Rows:
    if options.method == "mrmr":
        greedy = MRMR(k, **settings).fit(study.X, study.y)
        return selector_rows(study, greedy, greedy.order_[:k])
    if options.method == "qpfs":
        theta = "auto" if options.theta is None else options.theta
        selector = QPFS(k, theta=theta, **settings).fit(study.X, study.y)
        output.say(
            f"QPFS at theta = {selector.theta_:.4f} gives weight to "
            f"{(selector.weights_ > 0).sum():,} features."
        )
        return selector_rows(study, selector, selector.order_[:k])
    if options.C is not None:
        model = L1SVC(options.C, **settings).fit(study.X, study.y)
        output.say(f"{model.n_features_:,} features have weight at C = {options.C:g}.")
        return selector_rows(study, model, model.order_[:k])
    rows, C = entry_rows(study, k, settings)
    output.say(f"Features are in order of entry as C grows. Weights are those at C = {C:.4g}.")
    return rows
