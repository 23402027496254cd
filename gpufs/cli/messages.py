"""What the command says on standard error."""

import os
import sys
from collections.abc import Sequence
from typing import Any, TextIO

from gpufs._utils.errors import Note, Option, OptionMessage, changes_answer, spell_out
from gpufs._utils.names import printable

# The flag for each option of the library that has one.
_FLAGS = {
    "adapt": "--adapt",
    "annotate": "--annotate",
    "binning": "--binning",
    "C": "--C",
    "candidates": "--candidates",
    "class_weight": "--class-weight",
    "confounders": "--adjust-for",
    "covariates": "--adjust-for",
    "Cs": "--C",
    "cv": "--folds",
    "decimal": "--decimal",
    "drop_unlabeled": "--drop-unlabeled",
    "encoding": "--encoding",
    "event": "--event",
    "features_in": "--features-in",
    "groups": "--groups",
    "header": "--header",
    "id_column": "--id-column",
    "ignore": "--ignore",
    "keep": "--keep",
    "labels": "--labels",
    "labels_sheet": "--labels-sheet",
    "layer": "--layer",
    "max_size": "--max-size",
    "measure": "--measure",
    "merge_repeats": "--merge-repeats",
    "method": "--method",
    "n_bins": "--bins",
    "n_features": "-k",
    "n_features_to_select": "-k",
    "n_jobs": "--jobs",
    "n_permutations": "--permutations",
    "n_repeats": "--repeats",
    "na": "--na",
    "rank_by": "--rank-by",
    "scoring": "--scoring",
    "sep": "--sep",
    "shares": "--shares",
    "sheet": "--sheet",
    "target": "--target-type",
    "target_column": "--target",  # the reader's `target`
    "theta": "--theta",
    "thetas": "--theta",
    "time": "--time",
    "transform": "--transform",
    "use_raw": "--use-raw",
}
# The values of these are the user's own words, and so are quoted.
_TAKE_NAMES = ("groups", "id_column", "ignore")
# Advice to add when the argument at fault comes from the file, and so has no flag.
_ADVICE = {"y": "--ignore NAME leaves out a sample."}


def say(text: str) -> None:
    """Print a line on standard error."""
    print(printable(text), file=sys.stderr, flush=True)


def say_notes(notes: Sequence[str]) -> tuple[Note, ...]:
    """Print the notes, with those that change the answer last. Return them, spelled with flags."""
    spelled = [Note(in_flags(note), changes_answer=changes_answer(note)) for note in notes]
    for note in sorted(spelled, key=changes_answer):
        say(f"check: {note}" if note.changes_answer else note)
    return tuple(spelled)


class WarningLog:
    """Says each warning once, and keeps them for the files that the command writes."""

    def __init__(self) -> None:
        self.given: list[str] = []

    def add(self, text: str) -> None:
        if text not in self.given:
            self.given.append(text)
            say(f"warning: {text}")


def in_flags(problem: object) -> str:
    """Return an error, a warning or a note as text, with its options spelled as flags."""
    message = spell_out(problem, _as_flag)
    if isinstance(problem, OptionMessage) and problem.option in _ADVICE:
        return f"{message} {_ADVICE[problem.option]}"
    return message


def _as_flag(option: Option) -> str:
    flag = _FLAGS.get(option.name)
    if flag is None:
        return str(option)
    if option.name == "header" and option.value is not None:
        return f"{flag} {'yes' if option.value else 'no'}"
    if option.value is None or option.value is True:
        return flag
    return f"{flag} {option.value!r}" if option.name in _TAKE_NAMES else f"{flag} {option.value}"


class ForgivingStream:
    """A stream that ignores a broken pipe, so that losing the messages does not end the work."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        try:
            self._stream.write(text)
            self._stream.flush()
        except BrokenPipeError:
            discard(self._stream)
        return len(text)


def discard(stream: TextIO) -> None:
    """Redirect a broken stream to the null device, or Python would complain of it at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
