"""Tables as people save them give what a clean one gives, or a message that says where."""

import gzip
import subprocess
import sys

import pytest
from numpy.testing import assert_array_equal

from gpufs.io import read
from tests.io.clean import LABELS, SAMPLES, TALL, WIDE, assert_clean

SAVED = {
    "plain": lambda f: f.to_csv(),
    "tabs": lambda f: f.to_csv(sep="\t"),
    "spaces": lambda f: f.to_csv(sep=" ", na_rep="NA"),
    "decimal commas": lambda f: f.to_csv(sep=";", decimal=","),
    "decimal commas and tabs": lambda f: f.to_csv(sep="\t", decimal=","),
    "quoted decimal commas": lambda f: f.to_csv(decimal=","),
    "semicolons and points": lambda f: f.to_csv(sep=";"),
    "all quoted": lambda f: f.to_csv(quoting=1),
    "padded": lambda f: f.to_csv().replace(",", " , "),
    "padded with tabs": lambda f: f.to_csv().replace(",", ",\t"),
    "byte-order mark": lambda f: f.to_csv().encode("utf-8-sig"),
    "UTF-16": lambda f: f.to_csv(sep="\t").encode("utf-16"),
    "Windows-1252": lambda f: f.to_csv().encode("cp1252"),
    "CRLF": lambda f: f.to_csv(lineterminator="\r\n"),
    "CR": lambda f: f.to_csv(lineterminator="\r"),
    "gzip": lambda f: gzip.compress(f.to_csv().encode()),
    "title": lambda f: "Study 7, second run\n\n" + f.to_csv(),
    "padded title": lambda f: "Study 7" + "," * f.shape[1] + "\n" + f.to_csv(),
    "empty rows": lambda f: f.to_csv().replace("\n", "\n\n,,\n"),
    "trailing separators": lambda f: f.to_csv().replace("\n", ",\n"),
    "trailing separators below": lambda f: f.to_csv().replace("\n", ",\n").replace(",\n", "\n", 1),
    "pandas index": lambda f: f.reset_index().to_csv(),
    "pandas index twice": lambda f: f.reset_index().reset_index(names="Unnamed: 0").to_csv(),
    "R header": lambda f: f.to_csv(index_label=False, quoting=2, sep="\t"),
    "NA": lambda f: f.to_csv(na_rep="NA"),
    "#N/A": lambda f: f.to_csv(na_rep="#N/A"),
    "description": lambda f: f.assign(Note=[f'a "{k}",\nb; c' for k in range(len(f))]).to_csv(),
    "parquet": lambda f: pytest.importorskip("pyarrow") and f.to_parquet(),
}


@pytest.mark.parametrize("how", SAVED)
def test_features_in_columns(save, how):
    study = read(save(SAVED[how](WIDE)), target=" diagnosis")
    assert_clean(study)
    assert list(study.sample_ids) == SAMPLES


@pytest.mark.parametrize("how", SAVED)
def test_features_in_rows_with_a_label_file(save, how):
    assert_clean(read(save(SAVED[how](TALL)), labels=save(LABELS, "labels.csv")))


@pytest.mark.parametrize(
    "how", [how for how in SAVED if how not in ("parquet", "description", "spaces")]
)
def test_a_label_file_however_it_is_saved(save, how):
    labels = save(SAVED[how](WIDE[["Diagnosis"]][::-1]), "labels.csv")
    assert_clean(read(save(TALL.to_csv()), labels=labels))


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("s9,1,2,oops,4,ill", r"line 10, column 4 \('NA'\) has 'oops'"),
        ("s9,1,2,3,inf,ill", r"line 10, column 5 \('MYC'\) has 'inf'"),
        ("s9,1,2,3,ill", "line 10 has 5 columns, but the table has 6"),
        ("s9,1,2,3,4,5,ill", "line 10 has 7 columns, but the table has 6"),
        ("s9,1,2,3,4,", r"no label: 's9'"),
        ('s9,1,2,3,4,"ill', "line 10 opens a quote"),
    ],
)
def test_a_faulty_row_is_located(save, row, message):
    with pytest.raises(ValueError, match=message):
        read(save(f"Title\n\n{WIDE.to_csv()}{row}\n"), target="Diagnosis")


def test_a_comma_that_could_group_thousands_is_not_guessed(save):
    data = save("a\tb\ty\n1,234\t12\tu\n900\t2,500\tv\n")
    with pytest.raises(ValueError, match="decimals or thousands"):
        read(data, target="y")
    assert_array_equal(read(data, target="y", decimal=",").X, [[1.234, 12], [900, 2.5]])


@pytest.mark.parametrize("mark", ".,")
def test_thousands_in_a_semicolon_file_are_not_guessed(save, mark):
    with pytest.raises(ValueError, match="decimals or thousands"):
        read(save(f"a;b;y\n1{mark}234;12;u\n987;2{mark}500;v\n"), target="y")


CRASH = """
import sys
from gpufs.io import read

print(*read(sys.argv[1], features_in="rows").feature_names)
print(*read(sys.argv[2], features_in="columns").sample_ids)
try:
    read(sys.argv[3], features_in="rows")
except ValueError as error:
    print(error)
"""


def test_an_id_that_looks_like_a_huge_number_does_not_crash_the_process(save):
    ids = ["b4c1f0", "9e3000000000aabb", "82e72255267397"]
    files = [
        save("#OTU ID\ta\tb\n" + "".join(f"{name}\t1\t2\n" for name in ids), "first.tsv"),
        save("g,hash\n" + "".join(f"1.5,{name}\n" for name in reversed(ids)), "last.csv"),
        save("gene,a,b\ng,1,2\nh,3,4\ni,5,82E72255267397\n", "stray.csv"),
    ]
    done = subprocess.run([sys.executable, "-c", CRASH, *files], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    names, samples, message = done.stdout.splitlines()
    assert (names.split(), samples.split()) == (ids, ids[::-1])
    assert "line 4, column 3 ('b') has '82E72255267397'" in message


@pytest.mark.parametrize("word", ["#DIV/0!", "#VALUE!", "[Not Available]", "Null", "None", "."])
def test_words_for_a_missing_value(save, word):
    assert_clean(read(save(WIDE.to_csv(na_rep=word)), target="Diagnosis"))


@pytest.mark.parametrize("word", ["n.d.", "-999"])
def test_na_adds_a_word_or_a_number(save, word):
    assert_clean(read(save(WIDE.to_csv(na_rep=word)), target="Diagnosis", na=[word]))


def test_an_unknown_word_names_the_flag(save):
    with pytest.raises(ValueError, match=r"has 'n\.d\.'.*with na\."):
        read(save(WIDE.to_csv(na_rep="n.d.")), target="Diagnosis")


@pytest.mark.parametrize("cell", ["1,200.5", "1.200,5", "1 200.5", "1'200'000"])
@pytest.mark.parametrize("n_cells", [1, 6])
@pytest.mark.parametrize("turned", [False, True])
def test_the_refusal_of_a_thousands_separator_names_it(save, cell, n_cells, turned):
    frame = WIDE.assign(MYC=[cell] * n_cells + [1.5] * (6 - n_cells))
    with pytest.raises(ValueError, match=f"{cell}.*thousands separator"):
        read(save((frame.T if turned else frame).to_csv()), target="Diagnosis")


@pytest.mark.parametrize("mark", ";,|")
def test_tabs_win_over_lists_of_numbers_in_a_cell(save, mark):
    lists = [mark.join(map(str, range(100 + k, 130))) for k in range(4)]
    data = save(TALL.assign(pathways=lists).to_csv(sep="\t"))
    assert_clean(read(data, labels=save(LABELS, "labels.csv")))


def test_sep_overrules_the_guess_and_the_refusal_names_it(save):
    data = save(WIDE.to_csv(sep=":"))
    with pytest.raises(ValueError, match="pass sep"):
        read(data, target="Diagnosis")
    assert_clean(read(data, target="Diagnosis", sep=":"))
    labels = save(LABELS, "labels.csv")
    assert_clean(read(save(TALL.to_csv(sep="\t")), labels=labels, sep="tab"))


@pytest.mark.parametrize(
    "descriptions", [['"cut short', "x", 'of 5"', "z"], ["w", "x", "y", '"cut short']]
)
def test_a_stray_quote_among_tabs_swallows_no_rows(save, descriptions):
    lines = TALL.to_csv(sep="\t").splitlines()
    cells = ["description", *descriptions]
    text = "".join(f"{line}\t{cell}\n" for line, cell in zip(lines, cells, strict=True))
    assert_clean(read(save(text), labels=save(LABELS, "labels.csv")))


def test_a_quoted_cell_among_tabs_may_span_lines(save):
    frame = TALL.assign(description=["two\nlines", "x", "three\nshort\nlines", "z"])
    assert_clean(read(save(frame.to_csv(sep="\t")), labels=save(LABELS, "labels.csv")))


def test_every_row_may_span_lines(save):
    study = read(save('g\tnote\ty\n1.5\t"a\nb"\tu\n2.5\t"c\nd"\tv\n'), target="y")
    assert list(study.annotations["note"]) == ["a\nb", "c\nd"]


@pytest.mark.parametrize("note", ['"x\ty"', "x\t", '"a;1;2;3"', "1|1|0|1"])
def test_a_separator_that_the_header_lacks_is_part_of_a_cell(save, note):
    study = read(save(f"id,note,g,y\ns1,{note},1.5,u\ns2,{note},2.5,v\n"), target="y")
    assert_array_equal(study.X, [[1.5], [2.5]])


def test_tabs_may_pad_semicolons(save):
    assert_clean(read(save(WIDE.to_csv(sep=";").replace(";", ";\t")), target="Diagnosis"))


def test_a_long_quoted_header_may_hold_another_separator(save):
    names = [f"gene {k:0100};b" for k in range(2000)]
    rows = [",".join(f'"{name}"' for name in names), *[",".join(["1." + "5" * 80] * 2000)] * 2]
    text = "".join(f'{row},"{cell}"\n' for row, cell in zip(rows, "yuv", strict=True))
    assert list(read(save(text), target="y").feature_names) == names
