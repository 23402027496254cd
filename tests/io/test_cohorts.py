"""Patients with several samples, and new cohorts that are tiny and have no labels."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gpufs.io import read

PATIENTS = [["P1", "P1", "P2", "P2"], ["P1", "P1", "P2", "P3"], [1, 1, 2, 2], [1, 1, 2, 3]]


def table(**columns):
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


@pytest.mark.parametrize("patients", PATIENTS)
@pytest.mark.parametrize("name", ["patient_id", "patient", "subject"])
@pytest.mark.parametrize("ids", [{}, {"sample": ["s1", "s2", "s3", "s4"]}])
@pytest.mark.parametrize("place", ["data", "label file", "both, with a row for each patient"])
def test_patients_are_an_annotation_and_no_feature(save, patients, name, ids, place):
    genes = {"g1": [0.5, 1.5, 2.5, 3.5], "g2": [9, 7, 7, 4]}
    groups = {name: patients}
    y = list("uuvv")
    if place == "data":
        data, labels = table(**groups, **ids, **genes, y=y), None
    elif place == "label file":
        data, labels = table(**ids, **genes), table(**groups, **ids, y=y)
    else:
        label_of = dict(zip(patients, y, strict=True))
        data = table(**groups, **ids, **genes)
        labels = table(**{name: label_of}, y=label_of.values())
    study = read(save(data), labels=labels and save(labels, "labels.csv"), target="y")
    assert study.annotations[name].tolist() == patients
    assert (list(study.feature_names), list(study.y)) == (["g1", "g2"], y)


def test_samples_are_joined_by_their_own_ids_rather_than_their_patients(save):
    ids = {"patient": ["P1", "P1", "P2", "P3"], "sample": ["s1", "s2", "s3", "s4"]}
    labels = save(table(**ids, y="uvuv"), "labels.csv")
    study = read(save(table(**ids, g=[5, 6, 7, 8])), labels=labels, target="y")
    assert (list(study.sample_ids), list(study.y)) == (ids["sample"], list("uvuv"))


@pytest.mark.parametrize(
    ("text", "side", "samples", "features", "X"),
    [
        ("sample,a\ns,1.5\n", "columns", "s", "a", [[1.5]]),
        ("sample;a;b\ns;1,5;\n", "columns", "s", "a b", [[1.5, np.nan]]),
        ("a,b\n1,2\n", "columns", None, "a b", [[1, 2]]),
        ("a\n1\n2\n", "columns", None, "a", [[1], [2]]),
        ('"a"\n"s" 1\n"t" 3\n', "columns", "s t", "a", [[1], [3]]),
        ("gene,s\na,1.5\n", "rows", "s", "a", [[1.5]]),
        ("gene,39\na,5\nb,7\n", "rows", "39", "a b", [[5, 7]]),
        ("gene,patient\na,5\nb,7\n", "rows", "patient", "a b", [[5, 7]]),
        ("gene,symbol,s,t\na,,NA,2\n", "rows", "s t", "a", [[np.nan], [2]]),
        ("s\na\t1\n", "rows", "s", "a", [[1]]),
        ("A title\ngene,39\na,5\n", "rows", "39", "a", [[5]]),
        ("#1.2\n1\t1\nName\tDescription\ts\na\tna\t1.5\n", "rows", "s", "a", [[1.5]]),
        ("#1.3\n2\t1\t0\t0\nid\ts\na\t1\nb\t2\n", "rows", "s", "a b", [[1, 2]]),
    ],
)
def test_a_tiny_cohort_without_labels(save, text, side, samples, features, X):
    study = read(save(text), features_in=side)
    assert_array_equal(study.X, X)
    assert (study.y, " ".join(study.feature_names)) == (None, features)
    assert (None if study.sample_ids is None else " ".join(study.sample_ids)) == samples


@pytest.mark.parametrize(
    ("cells", "expected"),
    [(["ill", "", "well"], ["ill", None, "well"]), (["1", "NA", "0"], [1, np.nan, 0])],
)
def test_unlabeled_samples_may_be_kept(tmp_path, cells, expected):
    file = tmp_path / "a.csv"
    file.write_text("id,g1,y\n" + "".join(f"s{k},{k}.5,{cell}\n" for k, cell in enumerate(cells)))
    dataset = read(file, target="y", keep_unlabeled=True)
    assert_array_equal(dataset.y, expected)
    assert dataset.X.ravel().tolist() == [0.5, 1.5, 2.5]
    with pytest.raises(ValueError, match="not both"):
        read(file, target="y", keep_unlabeled=True, drop_unlabeled=True)
