"""`--candidates`: which of a study's features another file has."""

from argparse import Namespace
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from gpufs._utils.names import listing, placeholders_among, unnumbered
from gpufs._utils.warnings import muted
from gpufs.inputs.lazy import Block, reduce_blocks
from gpufs.io import Dataset, read
from gpufs.io.contents import ReadRequest
from gpufs.io.formats import read_labels
from gpufs.io.names import plink_id
from gpufs.io.source import SizeLimit
from gpufs.io.variables import has_feature_names
from gpufs.signature import matching


def read_candidates(dataset: Dataset, options: Namespace) -> np.ndarray:
    """Return the names of the study's features that `gpufs predict` would find in another file.

    That file may be a cohort, either way round, or a list of names. Each way of reading it is
    tried, and the one that shares the most features with the study is taken.
    """
    if not has_feature_names(dataset):
        raise ValueError(f"--candidates goes by name, but {options.file.name} has no names.")
    ours = dataset.feature_names.tolist()
    alleles = _alleles_of(dataset, options.transform)
    placeholders = placeholders_among(ours)
    # The probes of one gene are looked for together, but each pair of alleles by itself.
    sought = {
        name: name if name in alleles else unnumbered(name)
        for name in ours
        if name not in placeholders
    }
    wanted = list(dict.fromkeys(sought.values()))

    best: set[str] = set()
    example: Sequence[str] = ()
    conflicts: dict[str, tuple[matching.Alleles, matching.Alleles]] = {}
    for names, annotations in _readings(options):
        matches = matching.match(wanted, names, annotations, alleles)
        shared = {wanted[k] for k in np.flatnonzero(matches.columns != matching.ABSENT)}
        shared |= {name for name in matches.ambiguous if name not in alleles}  # can be averaged
        best = max(best, shared, key=len)
        example = max(example, names, key=len)
        conflicts |= matches.conflicts
    if conflicts and not best:
        own, theirs = next(iter(conflicts.values()))
        raise ValueError(
            f"{options.candidates.name} (--candidates) has none of the variants with the same "
            f"alleles. Of {own.variant!r} it counts {theirs}, and {options.file.name} counts "
            f"{own}. Recode one file to count the other's alleles."
        )
    if not best:
        raise ValueError(
            f"{options.candidates.name} (--candidates) has none of the features. They are named "
            f"like {listing(ours, 3)}, and it has {listing(example, 3)}. If those are other ids, "
            "name the right column with --id-column."
        )
    return np.array([name for name in ours if sought.get(name) in best], object)


def _alleles_of(dataset: Dataset, transform: str | None) -> dict[str, matching.Alleles]:
    """Return the alleles that a signature of this data set would look for."""
    names = dataset.feature_names.tolist()
    annotations = dataset.feature_annotations
    if matching.has_alleles(annotations):
        found = (matching.alleles_of(j, names, annotations) for j in range(len(names)))
        return {name: each for name, each in zip(names, found, strict=True) if each}
    if transform:
        return {}
    others = reduce_blocks(dataset.X, "Searching", _columns_beyond_genotypes)
    return matching.alleles_in_names(np.delete(dataset.feature_names, others).tolist())


def _columns_beyond_genotypes(block: Block) -> list[int]:
    """List the columns of a block that have a value below 0 or above 2."""
    n_outside = np.ravel((block.values < 0).sum(axis=0) + (block.values > 2).sum(axis=0))
    return block.columns[n_outside > 0].tolist()


def _readings(options: Namespace) -> Iterator[tuple[Sequence[str], Mapping[str, Any]]]:
    """Yield each list of names that the file could mean, with the annotations of its features."""
    path = options.candidates
    problems = []
    is_cohort = False
    for side in ("rows", "columns"):
        try:
            with muted():
                cohort = read(
                    path,
                    features_in=side,
                    keep_unlabeled=True,
                    lazy=True,
                    max_size=options.max_size,
                )
        except ValueError as problem:
            problems.append(problem)
            continue
        annotations = cohort.feature_annotations
        yield cohort.feature_names.tolist(), annotations
        if not matching.has_alleles(annotations):
            yield from (([cell or "" for cell in cells], {}) for cells in annotations.values())
        is_cohort |= min(cohort.X.shape) > 2  # a list may have a number or two beside each name
        is_cohort |= any(map(plink_id, cohort.annotations))
    if is_cohort:
        return
    request = ReadRequest(limit=SizeLimit.parse(options.max_size))
    try:
        table = read_labels(path, request)
    except ValueError:
        if len(problems) == 2:
            raise problems[0] from None
        return
    yield table.header, {}
    yield from ((column, {}) for column in table.columns)
