"""`gpufs study`."""

from argparse import Namespace

from gpufs.cli import output, runs
from gpufs.cli.messages import say
from gpufs.cli.prepare import input_files, prepare
from gpufs.signature.cv import SignatureCV
from gpufs.signature.estimator import rule_of
from gpufs.studies.study import N_SUBSAMPLES, run_study, with_record
from gpufs.studies.summary import findings


def run(options: Namespace) -> int:
    output.check_destinations([options.output, options.report, options.save], input_files(options))
    if options.C or options.one_standard_error:
        flag = "--C" if options.C else "--one-standard-error"
        raise ValueError(f"{flag} is for gpufs sweep. To hold a study to few features, give -k.")
    data, method = prepare(options)
    signature = SignatureCV(
        method.selector(max(len(data.kept), 1)),
        n_features=options.k[0] if options.k and len(options.k) == 1 else options.k,
        class_weight=options.class_weight,
    )
    validation = runs.cross_validation(options)
    with runs.working(options):
        say("Searching, then repeating the search inside each fold to estimate the error.")
        n_subsamples = options.subsamples or N_SUBSAMPLES
        study = run_study(data, signature, options.scoring, validation, n_subsamples)

    study = with_record(study, **runs.record(options))
    for finding in findings(study.summary):
        say(finding)
    if options.report:
        study.save_report(options.report)
        say(f"Wrote {options.report}.")
    if options.save:
        runs.save_signature(rule_of(study.signature), study.summary, options.save)
    output.deliver(study.summary["features"], options.output, as_json=study.summary)
    return 0
