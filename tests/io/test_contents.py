"""Notes and errors as data, and reading without a trace in the warning filters."""

import sys
import warnings

import pytest

from gpufs._utils import threads
from gpufs._utils.errors import Option
from gpufs.cli.messages import in_flags
from gpufs.io import read
from gpufs.io.contents import left_out, without_names
from gpufs.io.tables import text


def test_a_note_holds_all_its_names_and_can_lose_some():
    note = left_out("text", list("abcdefghij"))
    assert (note.kind, note.names) == ("left out", tuple("abcdefghij"))
    assert note.endswith("'g', 'h' and 2 more.")
    shorter = without_names(note, [*"ABCDEFGH", None])
    assert (shorter, shorter.names) == ("Left out 2 column(s) (text): 'i', 'j'.", ("i", "j"))
    assert without_names(shorter, ["i", "j"]) is None


def test_a_shorter_note_keeps_its_option_and_its_unit():
    note = without_names(left_out(Option("ignore"), ["a", "b"], unit="row"), ["a"])
    assert (note, note.changes_answer) == ("Left out 1 row(s) (ignore): 'b'.", True)
    assert in_flags(note) == "Left out 1 row(s) (--ignore): 'b'."


def test_a_guess_names_a_keyword_in_python_and_a_flag_in_the_command(save):
    notes = read(save("1.5,2.5\n3.5,4.5\n"), features_in="columns").notes
    (guess,) = [note for note in notes if getattr(note, "changes_answer", False)]
    assert guess == "Line 1 is taken as data; else pass header=True."
    assert in_flags(guess) == "Line 1 is taken as data; else pass --header yes."


@pytest.mark.parametrize(
    ("content", "flags"),
    [
        ("a,b\n1,2\n3,4\n", "--target or --labels, or pass --features-in rows|columns."),
        ("a,b\n1,2\n3,4,5\n6,7\n", "pass --sep."),
        ("a\tb\n1,200\t2\n3,400\t4\n", "Pass --decimal , for decimals"),
        (b"\x00\x01\x02", "name its --encoding."),
    ],
)
def test_an_error_keeps_its_options_behind_the_files_name(save, content, flags):
    with pytest.raises(ValueError, match=r"^data\.csv: ") as refusal:
        read(save(content))
    assert "--" not in str(refusal.value)
    assert flags in in_flags(refusal.value)


def test_parsing_in_threads_leaves_the_warning_filters_alone(save, monkeypatch):
    monkeypatch.setattr(threads, "_n_cores", lambda: 4)
    monkeypatch.setattr(text, "_ROWS_AT_ONCE", 1)
    data = save("id,a,b\n" + "".join(f"s{k},{k}.5,2\n" for k in range(400)))
    filters, interval = list(warnings.filters), sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        X = read(data, features_in="columns").X
    finally:
        sys.setswitchinterval(interval)
    assert warnings.filters == filters
    assert X.tolist() == [[k + 0.5, 2] for k in range(400)]
