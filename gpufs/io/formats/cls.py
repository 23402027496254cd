"""The .cls files of GenePattern and GSEA, which hold classes or numeric profiles."""

import re
from collections.abc import Sequence
from itertools import islice

from gpufs._utils.errors import Note, Option, OptionError
from gpufs._utils.names import listing
from gpufs.io.contents import Contents, Request
from gpufs.io.formats.gct import check_size
from gpufs.io.labels import LabelFile
from gpufs.io.source import Source

_FIRST_LINE = re.compile(r"\d+\s+\d+\s+1|#\s*numeric", re.IGNORECASE)
_MOST_SHOWN = 5


def matches(source: Source) -> bool:
    if source.suffix == ".cls":
        return True
    lines = list(islice(filter(None, map(str.strip, source.lines)), 2))
    return len(lines) == 2 and bool(_FIRST_LINE.fullmatch(lines[0])) and lines[1].startswith("#")


def read(source: Source, request: Request) -> Contents:
    problem = "a .cls file holds only labels."
    raise OptionError(f"{problem} Name the data file, and pass this one as ", Option("labels"), ".")


def read_labels(source: Source, request: Request) -> LabelFile:
    lines = [line.strip() for line in source.lines if line.strip()]
    if len(lines) < 3 or not lines[1].startswith("#"):
        raise ValueError(
            "a .cls file has three lines: counts, # and the classes' names, and labels."
        )
    if lines[0].startswith("#"):
        columns = _read_profiles(lines[1:])
    else:
        columns = [["class", *_read_classes(lines, request.notes)]]
    return LabelFile(name=source.path.name, columns=columns, target=request.target, is_table=False)


def _read_profiles(lines: Sequence[str]) -> list[list[str]]:
    """Return each profile as its name and then its values."""
    profiles: list[list[str]] = []
    for line in lines:
        if line.startswith("#") and not line.startswith("#N/A"):
            profiles.append([line[1:].strip()])
        elif profiles:
            profiles[-1] += line.split()
    if len(set(map(len, profiles))) != 1:
        sizes = ", ".join(f"{len(values):,} in {name!r}" for name, *values in profiles)
        raise ValueError(f"its profiles need the same number of values, but there are {sizes}.")
    return profiles


def _read_classes(lines: Sequence[str], notes: list[str]) -> list[str]:
    counts = lines[0].split()
    names = lines[1][1:].split()
    labels = " ".join(lines[2:]).split()
    if not counts[0].isdecimal():
        raise ValueError("its first line must start with the number of samples.")
    check_size(int(counts[0]), len(labels), "labels")
    if set(labels) <= set(names) or not all(map(str.isdecimal, labels)) or not names:
        return labels
    if len(counts) > 1 and counts[1] != str(len(names)):
        raise ValueError(
            f"it declares {counts[1]} classes but has {len(names)} names: {listing(names)}. Give "
            "each class one name, without spaces."
        )
    for first_number in (0, 1):
        name_of = {str(number): name for number, name in enumerate(names, first_number)}
        if set(labels) <= set(name_of):
            _note_order(labels, name_of, notes)
            return [name_of[label] for label in labels]
    return labels


def _note_order(labels: Sequence[str], name_of: dict[str, str], notes: list[str]) -> None:
    """Say which samples got which name, where GenePattern and GSEA would differ."""
    in_order_seen = list(dict.fromkeys(labels))
    if in_order_seen == list(name_of)[: len(in_order_seen)]:
        return
    classes = []
    for number in in_order_seen:
        samples = [str(k + 1) for k, label in enumerate(labels) if label == number]
        shown = ", ".join(
            [*samples[:_MOST_SHOWN], "..."] if len(samples) > _MOST_SHOWN else samples
        )
        classes.append(f"{number} is {name_of[number]!r} (samples {shown})")
    guess = (
        f"As in GenePattern, {' and '.join(classes)}. GSEA would give the names in order of "
        "first appearance; if that is meant, write the names in place of the numbers."
    )
    notes.append(Note(guess, changes_answer=True))
