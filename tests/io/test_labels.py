"""A file of labels, and what labels mean."""

import re

import pandas as pd
import pytest

from gpufs.io import read
from tests.io.clean import GENES, LABELS, SAMPLES, TALL, WIDE, Y, assert_clean


@pytest.mark.parametrize("header", ["", "status\n"])
def test_labels_go_by_position_only_without_ids(save, header):
    labels = save(header + "\n".join(Y), "labels.txt")
    assert_clean(read(save(TALL.to_csv()), labels=labels))
    assert_clean(read(save(WIDE[GENES].to_csv(index=False)), labels=labels))
    strangers = save(LABELS.replace("s", "t"), "labels.csv")
    with pytest.raises(ValueError, match=r"6 sample\(s\) have no label in labels.csv: 's0', 's1'"):
        read(save(TALL.to_csv()), labels=strangers, features_in="rows")


def test_surplus_ids_are_reported_and_missing_ones_refused(save):
    data = save(TALL.to_csv())
    study = read(data, labels=save(LABELS + "s9,ill\n", "labels.csv"))
    assert any("that the data lacks: 's9'" in note for note in study.notes)
    short = save(LABELS.replace("s3,ill\n", ""), "labels.csv")
    with pytest.raises(ValueError, match=r"no label in labels.csv: 's3'.*drop_unlabeled=True"):
        read(data, labels=short)
    assert "s3" not in read(data, labels=short, drop_unlabeled=True).sample_ids
    with pytest.raises(ValueError, match="'s3' two labels"):
        read(data, labels=save(LABELS + "s3,well\n", "labels.csv"))


def test_a_wider_label_file_needs_a_target(save):
    data, labels = save(TALL.to_csv()), save(WIDE.to_csv(), "labels.csv")
    with pytest.raises(ValueError, match="with target"):
        read(data, labels=labels)
    assert_clean(read(data, labels=labels, target="DIAGNOSIS"))


@pytest.mark.parametrize("typed", ["Ill", "ill.", "i ll"])
def test_labels_that_look_alike_get_a_warning(save, typed):
    with pytest.warns(UserWarning, match="look alike"):
        read(save(WIDE.assign(Diagnosis=[typed, *Y[1:]]).to_csv()), target="Diagnosis")


def test_ids_alone_are_not_labels(save):
    with pytest.raises(ValueError, match="no labels beside them"):
        read(save(TALL.to_csv()), labels=save("\n".join(SAMPLES), "labels.csv"))


def labels_file(save, labels, ids=SAMPLES):
    return save(pd.DataFrame({"id": ids, "y": labels}).to_csv(index=False), "labels.csv")


@pytest.mark.parametrize("word", ["None", "[Not Available]", "#N/A"])
def test_a_word_for_missing_is_no_class_among_numbers(save, word):
    labels = labels_file(save, [31, word, 47, 31, word, 58])
    assert list(read(save(TALL.to_csv()), labels=labels, drop_unlabeled=True).y) == [31, 47, 31, 58]


def test_none_is_a_class_among_words_unless_na_names_it(save):
    data, labels = save(TALL.to_csv()), labels_file(save, ["None", "mild", "severe"] * 2)
    assert list(read(data, labels=labels).y) == ["None", "mild", "severe"] * 2
    study = read(data, labels=labels, na="None", drop_unlabeled=True)
    assert list(study.y) == ["mild", "severe"] * 2


@pytest.mark.parametrize("cell", ["1,200", "1,200.5"])
def test_thousands_in_labels_are_not_guessed(save, cell):
    with pytest.raises(ValueError, match="thousands"):
        read(save(TALL.to_csv()), labels=labels_file(save, [cell, 900, 20, 31, 44, 58]))


@pytest.mark.parametrize("n_labeled", [6, 3])
@pytest.mark.parametrize(
    ("in_data", "in_labels", "cause"),
    [
        ("X{}.B", "{}-B", "R turned '0-B' into 'X0.B'"),
        ("runs/m{}.bam", "m{}", "If 'runs/m0.bam' and 'm0' are one sample"),
    ],
)
def test_ids_that_do_not_match_are_shown_with_a_cause(save, in_data, in_labels, cause, n_labeled):
    data = save(TALL.set_axis(map(in_data.format, range(6)), axis=1)[:1].to_csv())
    ids = [in_labels.format(k) for k in range(n_labeled)]
    with pytest.raises(ValueError, match=re.escape(cause)) as caught:
        read(data, labels=labels_file(save, Y[:n_labeled], ids))
    assert repr(in_data.format(1)) in str(caught.value)
    assert repr(in_labels.format(1)) in str(caught.value)


def test_none_is_a_class_beside_one_number(save):
    labels = labels_file(save, ["None", "10"] * 3)
    assert list(read(save(TALL.to_csv()), labels=labels).y) == ["None", "10"] * 3


def test_the_word_that_made_a_label_missing_is_named(save):
    with pytest.raises(ValueError, match="'None' counts as missing"):
        read(save(TALL.to_csv()), labels=labels_file(save, ["None", "1", "2"] * 2))


def test_a_sample_of_the_label_file_may_be_named_like_ids(save):
    ids = ["Donor", "Recipient", "ctrl_ID", "s3", "s4", "s5"]
    data = save(TALL.set_axis(ids, axis=1).to_csv())
    assert_clean(read(data, labels=labels_file(save, Y, ids)))


VISITS = "patient_id,a,b\n" + "".join(f"p{i // 3},{i}.5,0.{i}\n" for i in range(6))


def test_ids_that_recur_in_both_files_are_joined(save):
    labels = save("patient_id,y\n" + "p1,ill\np0,well\n" * 3, "labels.csv")
    study = read(save(VISITS), labels=labels, target="y", features_in="columns")
    assert list(study.y) == ["well"] * 3 + ["ill"] * 3


@pytest.mark.parametrize(
    ("data", "ids", "message"),
    [
        (VISITS, ["p1", "p0"] * 3, "'p0' two labels"),
        (VISITS, SAMPLES, "no label in labels.csv: 'p0'"),
        (WIDE[GENES].to_csv(), ["p1", "p0"] * 3, "The ids in labels.csv include 'p1'"),
    ],
)
def test_ids_that_cannot_be_joined_do_not_go_by_position(save, data, ids, message):
    labels = labels_file(save, ["ill"] * 3 + ["well"] * 3, ids)
    with pytest.raises(ValueError, match=message):
        read(save(data), labels=labels, target="y", features_in="columns")


def test_a_measurement_beside_the_labels_is_no_id(save):
    rows = "".join(f"{40 + i},{label}\n" for i, label in enumerate(Y))
    labels = save("age,y\n" + rows, "labels.csv")
    study = read(save(VISITS), labels=labels, target="y", features_in="columns")
    assert list(study.y) == list(Y)
