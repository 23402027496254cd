"""Label files as PLINK, GDC, Xena and cBioPortal write them."""

import pickle

import numpy as np
import pytest

from gpufs._utils.errors import OptionError
from gpufs.cli.messages import in_flags
from gpufs.io import read
from gpufs.io.descriptions import describe_features

RAW = (
    "FID IID PAT MAT SEX PHENOTYPE rs5_G\n"
    "fa ann 0 0 2 2 0\nfb bob 0 0 1 1 1\nfc cat 0 0 2 1 2\nfd dan 0 0 1 2 1\n"
)
NAMES = ["ann", "bob", "cat", "dan"]


def genes(ids):
    return "\t".join(["gene", *ids]) + "\nTP53\t1.5\t2.5\t3.5\t4.5\nMYC\t0.1\t0.2\t0.3\t0.4\n"


def notable(dataset):
    return [note for note in dataset.notes if getattr(note, "changes_answer", False)]


def test_another_family_of_the_same_individual_gets_a_warning(save):
    labels = save("FID IID y\nfa ann 1\nfz bob 2\n0 cat 1\nfd dan 2\n", "y.pheno")
    with pytest.warns(UserWarning, match=r"^1 sample\(s\) have another FID.*: 'bob'\."):
        read(save(RAW, "a.raw"), labels=labels)


def test_none_is_missing_in_a_phenotype_file(save):
    labels = save("#IID\ty\tsite\nann\tx\tNONE\nbob\tNONE\tA\ncat\tz\tB\ndan\tx\tB\n", "y.pheno")
    dataset = read(save(RAW, "a.raw"), labels=labels, target="y", drop_unlabeled=True)
    assert dataset.y.tolist() == ["x", "z", "x"]
    assert dataset.annotations["site"].tolist() == [None, "B", "B"]


@pytest.mark.parametrize(("above", "below"), [(" ", "\t"), ("\t", "  ")])
def test_a_phenotype_file_may_mix_spaces_and_tabs(save, above, below):
    rows = ["fd dan 1", "fc cat 1", "fb bob 2", "fa ann 2"]
    text = "\n".join(["FID IID y".replace(" ", above), *(row.replace(" ", below) for row in rows)])
    assert read(save(RAW, "a.raw"), labels=save(text, "y.pheno")).y.tolist() == [2, 2, 1, 1]


def test_the_target_may_be_in_the_data_beside_a_file_of_covariates(save):
    data = save(RAW, "a.raw")
    text = "#FID\tIID\tPC1\nfd\tdan\t0.4\nfc\tcat\t0.3\nfb\tbob\t0.2\n"
    dataset = read(data, labels=save(text + "fa\tann\t0.1\n", "a.eigenvec"), target="PHENOTYPE")
    assert dataset.y.tolist() == [2, 1, 1, 2]
    assert dataset.annotations["PC1"].tolist() == [0.1, 0.2, 0.3, 0.4]
    assert ["a.raw" in note for note in notable(dataset)] == [True]
    with pytest.raises(ValueError, match=r"no label in a\.eigenvec: 'ann'"):
        read(data, labels=save(text, "a.eigenvec"), target="PHENOTYPE")
    with pytest.raises(ValueError, match=r"no labels named 'typo'.*'PC1'.*'PHENOTYPE'"):
        read(data, labels=save(text, "a.eigenvec"), target="typo")


def test_a_target_among_the_features_leaves_them(save):
    data = save("id,dose,TP53\nann,1,0.5\nbob,2,0.1\ncat,1,0.7\ndan,2,0.2\n")
    labels = save("id,age\ndan,40\ncat,30\nbob,20\nann,10\n", "ages.csv")
    dataset = read(data, labels=labels, target="dose")
    assert dataset.y.tolist() == [1, 2, 1, 2]
    assert dataset.feature_names.tolist() == ["TP53"]


def test_the_dashes_of_gdc_are_missing(save):
    text = "id\tstage\tage\nann\tI\t'--\nbob\t--\t50\ncat\t'--\t60\ndan\tII\t70\n"
    labels = save(text, "clinical.tsv")
    dataset = read(save(genes(NAMES)), labels=labels, target="stage", drop_unlabeled=True)
    assert dataset.y.tolist() == ["I", "II"]
    np.testing.assert_array_equal(dataset.annotations["age"], [np.nan, 70])
    assert [note.names for note in notable(dataset)] == [("bob", "cat")]


@pytest.mark.parametrize("column", ["cases.submitter_id", "bcr_patient_barcode"])
def test_patients_with_a_row_for_each_treatment_are_joined(save, column):
    rows = [
        f"{name}_t{k}\t{name}\t{label}\n"
        for name, label in zip(reversed(NAMES), "xxzx", strict=True)
        for k in range(3)
    ]
    labels = save(f"treatment_id\t{column}\ty\n" + "".join(rows), "clinical.tsv")
    assert read(save(genes(NAMES)), labels=labels, target="y").y.tolist() == list("xzxx")


@pytest.mark.parametrize("column", ["PATIENT_ID", "_PATIENT", "cases.submitter_id"])
def test_samples_take_the_labels_of_their_patients(save, column):
    data = save(genes(["Q-1-01", "Q-12-01A-11R", "Q-1-06", "Q-2-01"]))
    labels = save(f"{column}\ty\nQ-2\tc\nQ-12\tb\nQ-1\ta\n", "patients.txt")
    dataset = read(data, labels=labels)
    assert dataset.y.tolist() == ["a", "b", "a", "c"]
    assert dataset.sample_ids[0] == "Q-1-01"
    assert dataset.annotations[column].tolist() == ["Q-1", "Q-12", "Q-1", "Q-2"]
    assert ["their patient" in note for note in notable(dataset)] == [True]


def test_a_table_of_samples_lends_no_label_through_a_patient(save):
    data = save(genes(["Q-1-01", "Q-2-01", "Q-3-01", "Q-1-11"]))
    text = "PATIENT_ID\tSAMPLE_ID\ty\nQ-1\tQ-1-01\ta\nQ-2\tQ-2-01\tb\nQ-3\tQ-3-01\ta\n"
    with pytest.raises(ValueError, match=r"no label in samples\.txt: 'Q-1-11'"):
        read(data, labels=save(text, "samples.txt"), target="y")


def test_a_sample_that_is_kept_without_a_label_keeps_its_values(save):
    labels = save("id,y\nann,x\nbob,z\ncat,x\n", "labels.csv")
    dataset = read(save(genes(NAMES)), labels=labels, keep_unlabeled=True)
    assert dataset.X[3].tolist() == [4.5, 0.4]


@pytest.mark.parametrize(
    ("listed", "expected"),
    [("a", ["a", "a", "a"]), ("ab", ["a", "b", None]), ("abc", ["a", "b", "c"])],
)
def test_repeated_features_take_their_descriptions_in_turn(save, listed, expected):
    dataset = read(save("gene,s1,s2\n" + "MYC,1.5,2.5\n" * 3), features_in="rows")
    table = save("gene,description\n" + "".join(f"MYC,{each}\n" for each in listed), "notes.csv")
    assert describe_features(dataset, str(table), "1 GB")[0].tolist() == expected


@pytest.mark.parametrize(
    ("options", "keyword", "flag"),
    [
        ({"ignore": "typo"}, "ignore names", "--ignore names"),
        ({"id_column": "typo"}, "id_column names", "--id-column names"),
        ({"layer": "a", "use_raw": True}, "layer and use_raw=True", "--layer and --use-raw"),
        ({"target": "y"}, "ignore or drop_unlabeled=True", "--ignore or --drop-unlabeled"),
    ],
)
def test_errors_name_keywords_in_python_and_flags_in_the_command(save, options, keyword, flag):
    with pytest.raises(OptionError, match=keyword) as caught:
        read(save("id,y,a\ns1,x,0.5\ns2,,1.5\n"), features_in="columns", **options)
    assert "--" not in str(caught.value)
    assert flag in in_flags(caught.value)


def test_the_note_that_offers_targets_has_its_kind_even_after_pickling(save):
    dataset = read(save("id,y,a\ns1,x,0.5\ns2,z,1.5\n"), features_in="columns")
    note = pickle.loads(pickle.dumps(dataset)).notes[-1]
    assert (note.kind, note) == ("no labels", "target may be 'id', 'y'.")
    assert in_flags(note) == "--target may be 'id', 'y'."
