"""Titles, comments, and whether the first row is a header."""

import pytest
from numpy.testing import assert_allclose

from gpufs.io import read
from tests.io.clean import LABELS, SAMPLES, TALL, WIDE, X, Y, assert_clean


def test_a_table_without_a_header_loses_no_row(save):
    study = read(save(WIDE.to_csv(index=False, header=False)), target="5")
    assert_allclose(study.X, X)
    assert list(study.y) == Y


def test_a_first_row_of_numbers(save):
    counts, spectra = "G0,10,20,31\nG1,1,2,3\n", "sample,400.5,401.5\ns1,1,2\ns2,3,4\n"
    assert list(read(save(counts), features_in="rows").feature_names) == ["G0", "G1"]
    assert list(read(save(counts), features_in="rows", header=True).feature_names) == ["G1"]
    assert list(read(save(spectra), features_in="columns").feature_names) == ["400.5", "401.5"]


@pytest.mark.parametrize(
    "comment",
    ["# second batch", "# run 3, 2020", "#kinds:of,x,x,x,x,x", "#unit,a,b,c,d,e", "#x,,,,,"],
)
@pytest.mark.parametrize("line", [0, 1, 4, 7])
def test_a_comment_is_skipped_with_a_note(save, comment, line):
    lines = WIDE.to_csv().splitlines()
    lines.insert(line, comment)
    study = read(save("\n".join(lines)), target="Diagnosis")
    assert_clean(study)
    assert f"Skipped 1 line(s) of # comments: {line + 1}." in study.notes


def test_names_that_start_with_the_mark_of_a_comment_are_kept(save):
    frame = TALL.rename(index={"ID1": "#1", "MYC": "# of cells"}, columns={"s0": "#0"})
    data = save("# Made from another file\n" + frame.to_csv(sep="\t", index_label="#OTU ID"))
    labels = LABELS.replace("s0", "#0").replace("id,status", "#SampleID,status\n#q2:types,words")
    study = read(data, labels=save(labels, "labels.csv"))
    assert (list(study.feature_names), list(study.y)) == (list(frame.index), Y)
    assert_allclose(study.X, X)


def test_the_header_may_stand_below_comments_as_wide_as_itself(save):
    about = "#Patient,Sample,State\n#STRING,STRING,STRING\n#1,1,1\nPATIENT_ID,SAMPLE_ID,STATE\n"
    rows = "".join(
        f"p{sample},{sample},{label}\n" for sample, label in zip(SAMPLES, Y, strict=True)
    )
    assert_clean(read(save(TALL.to_csv()), labels=save(about + rows, "labels.csv"), target="STATE"))


def test_a_row_that_starts_with_a_spreadsheets_error_is_no_comment(save):
    with pytest.raises(ValueError, match="no label: 'line 3'"):
        read(save("y,g\na,1.5\n#N/A,\nb,2\n"), target="y")
