"""`gpufs select`."""

from argparse import Namespace

from gpufs._utils import counters
from gpufs.cli import output
from gpufs.cli.messages import say
from gpufs.cli.prepare import prepare
from gpufs.report.summary import feature_rows

_DEFAULT_K = 50


def run(options: Namespace) -> int:
    output.check_destinations([options.output], [options.file, options.labels])
    dataset, method = prepare(options)
    k = min(options.k or max(_DEFAULT_K, len(method.kept)), dataset.X.shape[1])
    if options.k and options.k > k:
        say(f"warning: -k is {options.k}, but there are only {k} features, so all are listed.")
    with counters.shown(not options.no_progress):
        selection = method.select(dataset, k)
    if selection.remark:
        say(selection.remark)
    rows = feature_rows(dataset, selection)
    output.deliver(rows, options.output, as_json=rows)
    return 0
