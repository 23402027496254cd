"""What is done alike with every format: leaving out, naming and annotating."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gpufs.cli import main
from gpufs.io import read
from tests.io.clean import GENES, LABELS, TALL, WIDE, X, assert_clean


def test_repeated_names_stay_distinguishable(save):
    frame = WIDE.set_axis(["a", "a", "a (2)", "a", "y"], axis=1)
    assert list(read(save(frame.to_csv()), target="y").feature_names) == [
        "a",
        "a (3)",
        "a (2)",
        "a (4)",
    ]


def test_ignore_takes_columns_features_and_samples(save):
    data = save(TALL.assign(Length=[900, 50, 77, 1200]).to_csv())
    study = read(data, labels=save(LABELS, "labels.csv"), ignore=["length", "s0", "MYC"])
    assert_allclose(study.X, X[1:, :3])
    with pytest.raises(ValueError, match=r"^ignore names 'typo'"):
        read(data, features_in="rows", ignore=["typo"])


@pytest.mark.parametrize("name", ["__no_feature", "X__ambiguous", "N_unmapped", "not_aligned"])
@pytest.mark.parametrize("start", ["", "#1.3\n5\t6\t0\t0\n"])
def test_a_read_counters_totals_are_no_genes(save, start, name):
    data = save(start + TALL.to_csv(sep="\t") + name + "\t9" * 6)
    study = read(data, labels=save(LABELS, "labels.csv"))
    assert_clean(study)
    assert repr(name) in " ".join(study.notes)


@pytest.mark.parametrize("turned", [False, True])
def test_what_is_no_feature_is_kept_for_each_kept_sample(save, turned):
    frame = WIDE[GENES].assign(site=["x", "y", "x", "", "y", "y"], weight=[7.5, 8, 6, 9, 7, 5])
    data = save((frame.T if turned else frame).to_csv())
    labels = "id,status,patient,age,site\ns5,well,007,60,p\ns4,well,7,NA,p\ns3,ill,12,41,p\n"
    labels = save(labels + "s1,well,12,52,q\ns0,ill,3,33,q\n", "labels.csv")
    study = read(data, labels=labels, target="status", ignore="weight", drop_unlabeled=True)
    found = study.annotations
    assert list(study.feature_names) == GENES
    assert list(found["site"]) == ["x", "y", None, "y", "y"]
    assert list(found["site (labels.csv)"]) == list("qqppp")
    assert list(found["weight"]) == [7.5, 8, 9, 7, 5]
    assert list(found["patient"]) == ["3", "12", "12", "7", "007"]
    assert_array_equal(found["age"], [33, 52, 41, np.nan, 60])


def test_ids_that_recur_are_kept_as_groups(save):
    study = read(save(WIDE.assign(patient_id=[4, 4, 9, 9, 2, 2]).to_csv()), target="Diagnosis")
    assert_clean(study)
    assert study.annotations["patient_id"].tolist() == [4, 4, 9, 9, 2, 2]


def test_na_applies_to_the_numbers_of_a_binary_format(tmp_path):
    np.savez(tmp_path / "a.npz", X=[[1, -9], [3, 4], [5, 6]], y=[0, 1, -9])
    study = read(tmp_path / "a.npz", na=-9, drop_unlabeled=True)
    assert_array_equal(study.X, [[1, np.nan], [3, 4]])


def test_the_command_line_passes_its_flags_on(save, capsys):
    rows = [f"{k + 70}:{k % 2}.5:{'нет' if k == 3 else k}:{k % 2}" for k in range(12)]
    data = save("\n".join(["код:ген:g2:y", *rows]).encode("cp1251"))
    flags = ["--sep", ":", "--encoding", "cp1251", "--na", "нет", "--id-column", "код"]
    assert main(["select", str(data), "--target", "y", "-k", "1", *flags]) == 0
    out, err = capsys.readouterr()
    assert "12 samples, 2 features, 1 missing" in err
    assert "ген" in out


@pytest.mark.parametrize("option", [{"sep": "ab"}, {"encoding": "no such"}])
def test_a_bad_option_is_named(save, option):
    with pytest.raises(ValueError, match=f"{next(iter(option))} must be"):
        read(save(WIDE.to_csv()), **option)


@pytest.mark.parametrize(("last", "n_samples"), [("5,1,a", 4), ("9,12,a", 3), ("5,1,", 3)])
def test_a_sample_named_total_is_left_out_only_if_it_is_one(save, last, n_samples):
    data = save(f"id,g1,g2,y\ns1,1,2,a\ns2,3,4,b\ns3,5,6,b\nTotal,{last}\n")
    assert len(read(data, target="y").y) == n_samples


def test_a_feature_named_class_is_kept_unless_it_gives_the_labels_away(tmp_path):
    X = [[0, 7, 1], [2, 7, 1], [0, 9, 2], [1, 9, 3]]
    np.savez(tmp_path / "a.npz", X=X, y=list("aabb"), feature_names=["class", "label", "word"])
    assert list(read(tmp_path / "a.npz").feature_names) == ["class", "word"]
