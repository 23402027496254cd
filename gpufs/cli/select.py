"""`gpufs select`."""

from argparse import Namespace

from gpufs.cli import output
from gpufs.cli.messages import say
from gpufs.cli.prepare import input_files, prepare
from gpufs.studies.summary import feature_rows

_DEFAULT_K = 50


def run(options: Namespace) -> int:
    output.check_destinations([options.output], input_files(options))
    data, method = prepare(options)
    k = min(options.k or max(_DEFAULT_K, len(data.kept)), data.matrix.n_features)
    if options.k and options.k > k:
        options.warnings.add(
            f"-k is {options.k}, but there are only {k} features, so all are listed."
        )
    selection = method.select(data, k)
    if selection.remark:
        say(selection.remark)
    rows = feature_rows(data, selection)
    output.deliver(rows, options.output, as_json=rows)
    return 0
