"""Finding features by name among columns that may spell them otherwise, or count another allele."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from gpufs._utils.names import is_placeholder, unnumbered
from gpufs.signature.rule import Rule

ABSENT = -1

_VERSION = re.compile(r"\.\d+$")
_ACCESSION = re.compile(r"ENS[A-Z]+\d{11}|[NX][MRP]_\d+")  # of Ensembl and RefSeq
_GENOTYPE = re.compile(r"(.+)_([ACGT]+)(?:\(/([ACGT]+)\))?")  # as PLINK names it: rs7_A(/G)
_FIRST_REPEATS = (".1", "_duplicated_0", "-1")  # as pandas and R, polars and AnnData mark them
# All that may follow one feature's name: a version, the mark of a repeat, or alleles.
_ENDINGS = re.compile(r"(\.\d+|_duplicated_0|-1| \(\d+\)|_[acgt]+(\(/[acgt]+\))?)+$")
_ALLELE_COLUMNS = ("variant", "counted_allele", "other_allele")
_UNKNOWN_ALLELES = ("", "0", ".")
_COMPLEMENTS = ({"A", "T"}, {"C", "G"})
_LEAST_SHARE_OF_ALIAS = 1 / 3  # of the wanted names; fewer may be in an annotation by chance


class Alleles(NamedTuple):
    variant: str
    counted: str
    other: str  # empty if it is not known

    def __str__(self) -> str:
        return f"{self.counted} against {self.other}" if self.other else self.counted


@dataclass(frozen=True)
class Matches:
    """Where each of the wanted features is."""

    columns: np.ndarray  # ABSENT if it is nowhere, or cannot be told
    is_flipped: np.ndarray  # whether the column counts the other allele
    ambiguous: list[str]  # the wanted names that several columns have
    conflicts: dict[str, tuple[Alleles, Alleles]]  # the wanted alleles, and those that are there

    @property
    def n_recognised(self) -> int:
        return int(np.sum(self.columns != ABSENT)) + len(self.ambiguous) + len(self.conflicts)


def match(
    wanted: Sequence[str],
    names: Sequence[str],
    annotations: Mapping[str, Any],
    alleles: Mapping[str, Alleles],
) -> Matches:
    """Find the `wanted` features among columns that have `names` and `annotations`.

    `alleles` are those of the wanted features that are genotypes.
    """
    found = _find_by_spelling(wanted, names)
    found |= _find_by_alleles(found, names, annotations, alleles)

    matches = Matches(np.full(len(wanted), ABSENT), np.zeros(len(wanted), bool), [], {})
    for k, name in enumerate(wanted):
        if len(found[name]) > 1:
            matches.ambiguous.append(name)
        elif found[name]:
            (column,) = found[name]
            theirs = alleles_of(column, names, annotations) if name in alleles else None
            is_flipped = False if theirs is None else _is_flipped(alleles[name], theirs)
            if theirs is not None and is_flipped is None:
                matches.conflicts[name] = alleles[name], theirs
            else:
                matches.columns[k], matches.is_flipped[k] = column, is_flipped
    return matches


def mark_similar(wanted: Collection[str], names: Sequence[str]) -> np.ndarray:
    """Mark the names that could be a wanted one, or a repeat of it. `match` needs no others."""
    stems = {_ENDINGS.sub("", name.casefold()) for name in wanted}
    return np.array([_ENDINGS.sub("", name.casefold()) in stems for name in names], bool)


def best_naming(
    wanted: Sequence[str], names: Sequence[str], annotations: Mapping[str, Any]
) -> tuple[str | None, Sequence[str]]:
    """Return None and the names, or an annotation and its cells if the names find few."""
    best: tuple[str | None, Sequence[str]] = None, names
    most = _count_found(wanted, names)
    if 2 * most >= len(wanted):
        return best
    for key, cells in annotations.items():
        others = [cell or name for cell, name in zip(cells, names, strict=True)]
        n_found = _count_found(wanted, others)
        if n_found > most and n_found >= _LEAST_SHARE_OF_ALIAS * len(wanted):
            best, most = (key, others), n_found
    return best


def alleles_of(column: int, names: Sequence[str], annotations: Mapping[str, Any]) -> Alleles | None:
    """Return what a column counts, by the annotations of a .bed file or else by its name."""
    if has_alleles(annotations):
        variant, *pair = (annotations[key][column] or "" for key in _ALLELE_COLUMNS)
        counted, other = ("" if each in _UNKNOWN_ALLELES else each.upper() for each in pair)
        return Alleles(variant, counted, other) if variant else None
    return alleles_in_name(names[column])


def wanted_alleles(rule: Rule) -> dict[str, Alleles]:
    """Return the recorded alleles, and those that the name of a count from 0 to 2 shows."""
    alleles = {name: Alleles(*each) for name, each in (rule.alleles or {}).items()}
    is_dosage = (rule.least >= 0) & (rule.greatest <= 2) & (rule.transform is None)
    return alleles_in_names(list(compress(rule.names, is_dosage))) | alleles


def alleles_in_names(dosages: Sequence[str]) -> dict[str, Alleles]:
    """Return the alleles that are shown by the names of features whose values are from 0 to 2."""
    return {name: alleles for name in dosages if (alleles := alleles_in_name(name))}


def has_alleles(annotations: Collection[str]) -> bool:
    return all(key in annotations for key in _ALLELE_COLUMNS)


def alleles_in_name(name: str) -> Alleles | None:
    found = _GENOTYPE.fullmatch(name)
    return Alleles(*found.groups(default="")) if found else None


def repeated_stems(names: Sequence[str]) -> set[str]:
    """Return the names that several columns have, before a reader numbered the repeats."""
    return {stem for stem, count in Counter(map(unnumbered, names)).items() if count > 1}


def renamed_repeats(used: Sequence[str], names: Sequence[str]) -> list[str]:
    """Return the names that another library may have given to a repeat of a `used` one."""
    present = set(names)
    return [name + mark for name in used for mark in _FIRST_REPEATS if name + mark in present]


def _find_by_alleles(
    spelled: Mapping[str, list[int]],
    names: Sequence[str],
    annotations: Mapping[str, Any],
    alleles: Mapping[str, Alleles],
) -> dict[str, list[int]]:
    """Return the columns of the genotypes that their spelling does not settle.

    A site with several alleles has a column for each pair, and only those with our pair are taken.
    If none has it, one column is returned to show the conflict.
    """

    def fits(name: str, column: int) -> bool:
        theirs = alleles_of(column, names, annotations)
        return theirs is None or _is_flipped(alleles[name], theirs) is not None

    unsettled = [
        name
        for name, columns in spelled.items()
        if name in alleles and not (len(columns) == 1 and fits(name, columns[0]))
    ]
    if not unsettled:
        return {}
    by_variant = defaultdict(list)
    for column in range(len(names)):
        theirs = alleles_of(column, names, annotations)
        if theirs and not is_placeholder(theirs.variant):
            by_variant[theirs.variant].append(column)
    found = {}
    for name in unsettled:
        columns = list(dict.fromkeys([*spelled[name], *by_variant[alleles[name].variant]]))
        found[name] = [column for column in columns if fits(name, column)] or columns[:1]
    return found


def _is_flipped(ours: Alleles, theirs: Alleles) -> bool | None:
    """Tell whether a column counts our other allele, or return None if that cannot be told."""

    def could_be(counted: str, other: str) -> bool:
        pairs = [pair for pair in ((ours.counted, counted), (ours.other, other)) if all(pair)]
        return bool(pairs) and all(one == another for one, another in pairs)

    if could_be(theirs.counted, theirs.other):
        return False
    # A and T may have been swapped, or be read from the other strand.
    is_own_complement = {ours.counted, theirs.counted} in _COMPLEMENTS
    return True if could_be(theirs.other, theirs.counted) and not is_own_complement else None


def _count_found(wanted: Sequence[str], names: Sequence[str]) -> int:
    return sum(map(bool, _find_by_spelling(wanted, names).values()))


def _find_by_spelling(wanted: Sequence[str], names: Sequence[str]) -> dict[str, list[int]]:
    """Return the columns that each wanted name may mean. An exact match rules out any other."""
    found: dict[str, list[int]] = {name: [] for name in wanted}
    for column, name in enumerate(names):
        if name in found:
            found[name].append(column)
    is_spelled_otherwise = 2 * sum(map(bool, found.values())) < len(found)

    def look_up(plain: Callable[[str], str], allows: Callable[[str, str], bool]) -> None:
        lacking = [name for name, columns in found.items() if not columns]
        if not lacking:
            return
        n_alike = Counter(map(plain, found))
        taken = {column for columns in found.values() for column in columns}
        columns_of = defaultdict(list)
        for column, key in enumerate(map(plain, names)):
            if key in n_alike and column not in taken:
                columns_of[key].append(column)
        for name in lacking:
            if n_alike[plain(name)] == 1:
                found[name] = [j for j in columns_of[plain(name)] if allows(name, names[j])]

    def may_be_versions(one: str, other: str) -> bool:
        """NKX2.2 and NKX2.5 are two genes, and a lone MYC.1 is how R writes a second MYC."""
        if _ACCESSION.fullmatch(_VERSION.sub("", one)):
            return True
        return is_spelled_otherwise and not (_VERSION.search(one) and _VERSION.search(other))

    look_up(str.casefold, lambda one, other: True)
    look_up(lambda name: _VERSION.sub("", name).casefold(), may_be_versions)
    return found
