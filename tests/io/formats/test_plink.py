import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gpufs.io import read

RAW = """FID IID PAT MAT SEX PHENOTYPE rs7_A rs9_T
f a 0 0 1 2 0 NA
f b 0 0 2 -9 1 1
g c a b 0 1 2 0
g d 0 0 2 0 1 2
"""


@pytest.mark.parametrize("separator", " \t")
def test_only_allele_counts_are_features_and_unknown_phenotypes_are_missing(save, separator):
    study = read(save(RAW.replace(" ", separator)), drop_unlabeled=True)
    assert_array_equal(study.X, [[0, np.nan], [2, 0]])
    assert (list(study.y), list(study.sample_ids)) == ([2, 1], ["a", "c"])
    assert_array_equal(study.annotations["SEX"], [1, np.nan])


def test_a_measured_phenotype_may_be_zero(save):
    study = read(save(RAW.replace("-9", "3.5")), target="phenotype")
    assert list(study.y) == [2, 3.5, 1, 0]


def test_an_unknown_phenotype_may_be_written_with_decimals(save):
    study = read(
        save(RAW.replace("-9", "-9.0").replace("a b 0 1", "a b 0 1.5")), drop_unlabeled=True
    )
    assert list(study.y) == [2, 1.5, 0]


def test_an_added_column_of_words_can_be_the_target(save):
    lines = zip(RAW.splitlines(), ["arm", "u", "v", "u", "v"], strict=True)
    study = read(save("".join(f"{line} {cell}\n" for line, cell in lines)), target="arm")
    assert (list(study.feature_names), list(study.y)) == (["rs7_A", "rs9_T"], list("uvuv"))


def test_the_phenotype_is_not_said_to_be_left_out_when_it_is_the_target(save):
    text = "FID IID PAT MAT SEX PHENOTYPE rs1_A\nf a 0 0 1 1 0\ng b 0 0 2 2 1\n"
    notes = read(save(text, "a.raw")).notes
    assert "Left out 4 column(s) (pedigree and phenotype): 'FID', 'PAT', 'MAT', 'SEX'." in notes
    notes = read(save(text, "a.raw"), labels=save("id,status\na,ill\nb,well\n")).notes
    assert "'SEX', 'PHENOTYPE'." in " ".join(notes)
