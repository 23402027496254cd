"""What the names of columns and rows say of their contents."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

LABEL_NAMES = frozenset(["class", "label", "target"])
TOTAL_NAMES = frozenset(["total", "totals", "grand total", "sum"])  # of a spreadsheet's last row

# What read counters append to their genes. R puts an X before a leading underscore.
_HTSEQ = ("no_feature", "ambiguous", "too_low_aQual", "not_aligned", "alignment_not_unique")
_STAR = ("N_unmapped", "N_multimapping", "N_noFeature", "N_ambiguous")
_COUNTER_TOTALS = {*_STAR, *(prefix + name for prefix in ("", "__", "X__") for name in _HTSEQ)}

# Whole names only, since ID1, BID and GID4 are genes.
_ID_NAME = re.compile(
    r"""\#?(
        | unnamed:\ \d+ | \.\.\.\d+ | index | level_0 | row([ _.]?names?)?
        | id | id[ _]ref | name | mrn | .*[ _.-]ids? | (?-i:.*[a-z]I[Dd]) | .*accession.*
        | (sample | patient | participant | subject | donor | case | gene | probe([ _]?set)?
            | entrez([ _]?gene)? | feature | array)s?
          ([ _.]?(id | name | code | no\.? | nr\.? | num | number | \#))?
    )""",
    re.IGNORECASE | re.VERBOSE,
)
_PERSON = "(patient|participant|subject|donor|individual|person|animal|mouse|rat|family)"
_CODE = r"[ _.-]?(id|identifier|name|code|barcode|uuid|no\.?|nr\.?|num|number|\#)"
# Only a code may have other words before it: bcr_patient_barcode, but not age_of_patient.
# Xena writes _PATIENT, GDC cases.submitter_id, and GEOquery patient:ch1.
PATIENT_NAME = re.compile(
    rf"[_#]?({_PERSON}|(.*[ _.-])?{_PERSON}{_CODE}|u?subjid|(cases?[._])?submitter_id)([:.]ch\d)?",
    re.IGNORECASE,
)
_INDEX_NAME = re.compile(r"|Unnamed: \d+|index|X|\.\.\.1")


def is_id_name(name: str) -> bool:
    """Tell whether a column of this name would hold ids. An empty name counts, as for an index."""
    return _ID_NAME.fullmatch(name) is not None


def is_explicit_id_name(name: str) -> bool:
    """Tell whether a name says outright that its column holds ids, like `patient_id` or `IID`."""
    return plink_id(name) is not None or (is_id_name(name) and not _INDEX_NAME.fullmatch(name))


def plink_id(name: str) -> str | None:
    """Return "FID" or "IID" for the name of one of PLINK's id columns, such as `#FID`."""
    plain = name.removeprefix("#").upper()
    return plain if plain in ("FID", "IID") else None


def with_families(families: Sequence[str], individuals: Sequence[str]) -> list[str]:
    """Return ids such as "fam1 2", since PLINK's IID need only be unique within its family."""
    return [f"{fid} {iid}" for fid, iid in zip(families, individuals, strict=True)]


def are_row_numbers(cells: Sequence[str]) -> bool:
    """Tell whether cells count up from 0 or from 1."""
    if not cells or cells[0] not in ("0", "1"):
        return False
    return all(cell == str(number) for number, cell in enumerate(cells, int(cells[0])))


def is_row_index(name: str, cells: Sequence[str]) -> bool:
    """Tell whether a column is the index that pandas or R wrote, and no id that someone gave."""
    return _INDEX_NAME.fullmatch(name) is not None and are_row_numbers(cells)


def mostly_distinct(cells: Sequence[str]) -> bool:
    """Tell whether more than half of the cells differ, as ids do and categories do not."""
    return 2 * len(set(cells)) > len(cells)


def find_counter_totals(names: Sequence[str]) -> list[int]:
    """Return the places of a read counter's totals among the names of features."""
    found = [k for k, name in enumerate(names) if name in _COUNTER_TOTALS]
    if all(names[k] == "ambiguous" for k in found):  # alone, it is an ordinary word
        return []
    return found


def number_repeats(names: Iterable[str]) -> list[str]:
    """Make names distinct by numbering their repeats: "a", "a (2)", "a (3)"."""
    names = list(names)
    taken = set(names)
    if len(taken) == len(names):
        return names
    seen = Counter[str]()
    for k, name in enumerate(names):
        seen[name] += 1
        if seen[name] > 1:
            while f"{name} ({seen[name]})" in taken:
                seen[name] += 1
            names[k] = f"{name} ({seen[name]})"
            taken.add(names[k])
    return names
