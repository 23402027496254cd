"""From a new cohort, in whatever container, to the values of a signature's features."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpufs._utils.errors import Option, OptionError, OptionWarning
from gpufs._utils.names import find, listing, placeholders_among, unnumbered
from gpufs._utils.warnings import warn
from gpufs.backends.host import to_host
from gpufs.inputs.counts import log_counts, refuse_negative, sequencing_depths
from gpufs.inputs.matrix import Matrix, check_matrix
from gpufs.inputs.repeats import average_repeats
from gpufs.io import Dataset
from gpufs.io.names import number_repeats
from gpufs.signature import matching
from gpufs.signature.checks import ADAPT, MOST_LISTED, check_counts
from gpufs.signature.matching import ABSENT, Alleles, Matches
from gpufs.signature.rule import Rule
from gpufs.signature.table import (
    CohortTable,
    as_table,
    find_kept_variables,
    make_kept_features,
    take_numbers,
)

_MERGE = Option("merge_repeats", in_python="io.read(merge_repeats=True)")
CANDIDATES = Option("candidates", in_python="only the columns that both have")


@dataclass(frozen=True)
class CohortValues:
    """Dense values after the rule's transform, with NaN in the column of an absent feature."""

    values: np.ndarray  # (samples, the rule's features)
    reference: np.ndarray  # (samples, the rule's reference features)
    depths: np.ndarray | None  # each sample's total count, under logcpm
    n_columns: int


def read_cohort(rule: Rule, X: Any, may_lack: bool = False) -> CohortValues:
    """Return the values of the rule's features in X. With `may_lack`, up to half may be absent."""
    table = as_table(rule, X)
    made = make_kept_features(rule, table)
    if rule.has_names:
        table, matches = _find_by_name(rule, table, made)
    else:
        matches = _find_by_position(rule, table, made)

    matrix, columns = table.matrix, matches.columns
    is_found = columns != ABSENT
    values = np.full((matrix.n_samples, len(columns)), np.nan)
    values[:, is_found] = take_numbers(
        matrix, columns[is_found], is_needed=np.flatnonzero(is_found) < len(rule.names)
    )
    values[:, matches.is_flipped] = 2 - values[:, matches.is_flipped]
    for k, name in enumerate(rule.names):
        if not is_found[k] and name in made:
            values[:, k] = made[name]
    absent = [
        name
        for name, found in zip(rule.names, is_found, strict=False)
        if not found and name not in made
    ]
    if absent and (not may_lack or 2 * len(absent) > len(rule.names)):
        raise refusal_of_absent(rule, absent, table.all_names, list(map(str, table.variables)))

    depths = None
    if rule.transform is not None:
        is_count = np.append(rule.is_count, np.ones(len(rule.reference or ()), bool))
        if is_count.any():
            names = np.array([*rule.names, *(rule.reference or ())], object)[is_count]
            refuse_negative(Matrix(values[:, is_count], names), rule.transform)
        not_counts = columns[is_found & ~is_count]
        check_counts(rule, matrix, not_counts)
        if rule.transform == "logcpm":
            depths = sequencing_depths(matrix.values)
            depths -= np.nansum(values[:, is_found & ~is_count], axis=1)
        values[:, is_count] = log_counts(values[:, is_count], depths)
    own, reference = np.split(values, [len(rule.names)], axis=1)
    return CohortValues(own, reference, depths, matrix.n_features)


def count_recognised(rule: Rule, dataset: Dataset) -> int:
    """Count the rule's features that a data set has, in any spelling. Nothing is checked."""
    table = as_table(rule, dataset)
    if not rule.has_names:
        n_added = len(rule.recorded("added_features", list))
        fits = table.matrix.n_features in (rule.n_columns, rule.n_columns - n_added)
        return len(rule.names) if fits else 0
    kept = find_kept_variables(rule, table)
    wanted = [name for name in rule.names if name not in kept]
    _, names = matching.best_naming(wanted, table.names, table.annotations)
    matches = matching.match(wanted, names, table.annotations, matching.wanted_alleles(rule))
    return len(rule.names) - len(wanted) + matches.n_recognised


def refusal_of_absent(
    rule: Rule, absent: Sequence[str], names: Sequence[str] = (), variables: Sequence[str] = ()
) -> OptionError:
    """Explain the `absent` features of a cohort that has those `names` and `variables`."""
    kept = rule.kept_variables()
    if all(name in kept for name in absent):
        lacking = list(dict.fromkeys(kept[name] for name in absent))
        return OptionError(
            f"The data lacks the signature's kept variables: {listing(lacking)}. Add a column for "
            "each, to the data or to its label file."
        )
    parts: list[str | Option] = [
        f"The data lacks {len(absent)} of the signature's {len(rule.names)} features: "
        f"{listing(absent, MOST_LISTED)}. "
    ]
    if namesakes := [name for name in absent if find(name, variables)]:
        parts.append(
            f"It has {listing(namesakes)} only among the samples' variables, which may mean "
            "something else, such as a mutation. If it is the same, put it among the features. "
        )
    if 2 * len(absent) <= len(rule.names):
        parts += [ADAPT, " leaves them out. Or fit the signature again, with ", CANDIDATES, "."]
        return OptionError(*parts)
    if names:
        parts += [
            f"Its own are named like {listing(names, 3)}. If those are other ids, rename them, or ",
            "name the right column of its file with ",
            Option("id_column"),
            ". ",
        ]
    return OptionError(
        *parts, "That is over half, so fit the signature again, with ", CANDIDATES, "."
    )


def _find_by_name(
    rule: Rule, table: CohortTable, made: dict[str, Any]
) -> tuple[CohortTable, Matches]:
    """Match the rule's features and then its reference ones, and say what was assumed."""
    if table.matrix.names is None:
        raise ValueError(
            "The signature finds its features by name, but the columns of X have none. Pass a "
            "frame, a Dataset or an AnnData."
        )
    measured = [name for name in rule.names if name not in made]
    key, names = matching.best_naming(measured, table.names, table.annotations)
    if key is not None:
        note = f"The signature's features are found by the data's column {key!r}."
        warn(OptionWarning(note, option="id_column"))
    if rule.merges_repeats:
        stems = [unnumbered(name) for name in names]
        X, first = average_repeats(to_host(table.matrix.values), stems, table.annotations)
        names = number_repeats(stems[j] for j in first)
        annotations = {key: cells[first] for key, cells in table.annotations.items()}
        if len(first) < len(stems):
            table = replace(table, matrix=check_matrix(X), annotations=annotations)
    table = replace(table, matrix=replace(table.matrix, names=names))

    alleles = matching.wanted_alleles(rule)
    wanted = [*rule.names, *(rule.reference or ())]
    matches = matching.match(wanted, names, table.annotations, alleles)
    _refuse_doubtful(rule, matches, key)
    pairs = []
    for k, name in enumerate(rule.names):
        column = matches.columns[k]
        if column != ABSENT and name in made and names[column] != name:
            matches.columns[k] = ABSENT  # the variable age, and not the gene AGE
        elif column != ABSENT:
            pairs.append((name, int(column), bool(matches.is_flipped[k])))
    _warn_of_matches(rule, table, pairs, alleles)
    _warn_of_doubtful_names(rule, table, {name: j for name, j, _ in pairs}, alleles)
    return table, matches


def _refuse_doubtful(rule: Rule, matches: Matches, key: str | None) -> None:
    ambiguous = [name for name in matches.ambiguous if name in rule.names]
    alleles = matching.wanted_alleles(rule)
    if variants := [alleles[name].variant for name in ambiguous if name in alleles]:
        raise ValueError(
            f"Several columns could count the signature's allele of {listing(variants)}, and "
            "their alleles do not tell which. Keep one of each."
        )
    if ambiguous:
        parts: list[str | Option] = [
            "Several columns have the name of one of the signature's features, or one that differs "
            f"only in case or version: {listing(ambiguous, MOST_LISTED)}. Keep one of each, or "
            "average them with ",
            _MERGE,
        ]
        if key is not None:
            parts += [" and ", Option("id_column", key)]
        raise OptionError(*parts, ".")
    for name, (ours, theirs) in matches.conflicts.items():
        if name in rule.names:
            raise OptionError(
                f"The signature counts the allele {ours} of {ours.variant!r}, and the data counts "
                f"{theirs}. Whether that is the other allele or the other strand cannot be told. "
                "Recode the data to count the signature's alleles, or drop that variant and use ",
                ADAPT,
                ".",
            )


def _warn_of_matches(
    rule: Rule, table: CohortTable, pairs: list[tuple[str, int, bool]], alleles: dict[str, Alleles]
) -> None:
    """Warn of all that is not a plain match. `pairs` are (feature, column, whether flipped)."""
    names = table.names
    respelled = [
        f"{name} as {names[j]}" for name, j, _ in pairs if names[j] != name and name not in alleles
    ]
    if respelled:
        note = f"{len(respelled)} feature(s) are spelled otherwise: {listing(respelled, 3)}."
        warn(OptionWarning(note))
    if flipped := [alleles[name].variant for name, _, is_flipped in pairs if is_flipped]:
        note = f"The data counts the other allele of {listing(flipped)}, so x becomes 2 − x there."
        warn(OptionWarning(note))
    if rule.alleles or matching.has_alleles(table.annotations):
        unchecked = [
            name
            for name, j, _ in pairs
            if (name in alleles) != bool(matching.alleles_of(j, names, table.annotations))
            and not matching.alleles_in_name(name)
        ]
        if unchecked:
            warn(
                f"The signature or the data does not say which allele of {listing(unchecked)} is "
                "counted. If they differ, the predictions are reversed."
            )


def _warn_of_doubtful_names(
    rule: Rule, table: CohortTable, columns: dict[str, int], alleles: dict[str, Alleles]
) -> None:
    """Warn of the features whose `columns` may be others, though they have the right names."""
    names = table.names
    placeholders = placeholders_among(table.all_names)
    if unnamed := [name for name, j in columns.items() if names[j] in placeholders]:
        note = (
            f"{len(unnamed)} of the signature's features have no real name: {listing(unnamed)}. "
            "They are matched by those placeholders, which is right only if the data has the same "
            "features as in training, in the same order. Otherwise name them or leave them out, "
            "and fit the signature again."
        )
        warn(OptionWarning(note))

    used = [names[j] for j in columns.values()]
    if renamed := [name for name in matching.renamed_repeats(used, names) if name not in used]:
        note = (
            f"The data has {listing(renamed)}, which is how pandas, polars, AnnData or R renames a "
            "repeated name, but only the first column of each name is used. If those are repeats, "
            "keep one of each, or average them by reading the original file with "
        )
        warn(OptionWarning(note, _MERGE, "."))

    def has_both_alleles(name: str) -> bool:
        theirs = matching.alleles_of(columns[name], names, table.annotations)
        return bool(name in alleles and alleles[name].other and theirs and theirs.other)

    repeated = matching.repeated_stems(names) | set(map(unnumbered, rule.repeated_names))
    shared = [
        name for name, j in columns.items() if {unnumbered(name), unnumbered(names[j])} & repeated
    ]
    if shared := [name for name in shared if name not in unnamed and not has_both_alleles(name)]:
        warn(
            OptionWarning(
                f"Several features share the name of {listing(shared)}, here or in training. A "
                "name that is not unique is matched only by its order, so check that, or average "
                "the repeats in both with ",
                _MERGE,
                ".",
            )
        )


def _find_by_position(rule: Rule, table: CohortTable, made: dict[str, Any]) -> Matches:
    wanted = [*rule.names, *(rule.reference or ())]
    names, width = table.names, table.matrix.n_features
    are_places = all(name.isdecimal() and int(name) < rule.n_columns for name in names)
    if are_places and set(rule.names) <= {*names, *made} and names:  # as pandas names them
        if (
            width + len(made) < rule.n_columns
            and width > len(rule.names)
            and names == list(map(str, range(width)))
        ):
            warn(
                f"X has {width} features, but the signature was fitted on {rule.n_columns}. They "
                "are found by their numbers, which is wrong if a column was taken out before."
            )
        matches = matching.match(wanted, names, {}, {})
        _refuse_doubtful(rule, matches, None)
        return matches
    if rule.n_columns not in (width, width + len(made)):
        raise ValueError(
            f"X has {width} features, but Signature is expecting {rule.n_columns} "
            "features as input. It was fitted without names, so it finds them by position."
        )
    if names:
        warn("The signature was fitted without names, so it takes X's columns by position.")
    columns = np.array([int(name) if int(name) < width else ABSENT for name in wanted])
    return Matches(columns, np.zeros(len(wanted), bool), [], {})
