"""What `study`, `sweep` and `compare` share: where their work is done, and the record of how."""

import shlex
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import joblib

from gpufs._utils.extras import optional
from gpufs._utils.provenance import provenance
from gpufs.cli import output
from gpufs.evaluation.evaluate import CrossValidation
from gpufs.signature import file
from gpufs.signature.rule import Rule

_PATIENCE = 30  # seconds to wait for a scheduler, and for its first worker


def workers(options: Namespace) -> dict[str, Any]:
    return {
        "n_jobs": -1 if options.scheduler else options.jobs,
        "progress": not options.no_progress,
    }


def cross_validation(options: Namespace) -> CrossValidation:
    return CrossValidation(
        cv=options.folds,
        n_repeats=options.repeats,
        n_permutations=options.permutations,
        random_state=options.seed,
        **workers(options),
    )


@contextmanager
def working(options: Namespace) -> Iterator[None]:
    """Send the folds to any cluster."""
    if options.scheduler is None:
        yield
        return
    distributed = optional("distributed", "--scheduler", "dask")
    with distributed.Client(options.scheduler, timeout=_PATIENCE) as client:
        client.wait_for_workers(1, timeout=_PATIENCE)
        with joblib.parallel_config(backend="dask"):
            yield


def record(options: Namespace) -> dict[str, Any]:
    """Return the last entries of a summary."""
    given = {
        name: str(value) if isinstance(value, Path) else value
        for name, value in vars(options).items()
        if name not in ("command", "arguments", "warnings") and value not in (None, [])
    }
    made_by = provenance(given, options.file.name, shlex.join(["gpufs", *options.arguments]))
    return {"warnings": options.warnings.given, "provenance": made_by}


def save_signature(rule: Rule, summary: dict[str, Any], path: Path) -> None:
    """Write a rule, with the command that made it."""
    made_by = {key: summary["provenance"][key] for key in ("file", "command")}
    output.write(path, file.to_json(replace(rule, provenance=rule.provenance | made_by)))
