"""Tables in long form, and counts with blanks for zeros."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

from gpufs.cli import main
from gpufs.io import read

PAIRS = list(product(["m1", "m2", "m3", "m4"], ["ACTB", "MYC", "TP53"]))
LABELS = "id,status\nm1,ill\nm2,well\nm3,ill\nm4,well\n"
COUNTS = np.array([[40, 52, 47, 61], *[[3, np.nan, 8, np.nan]] * 7])


def long_table(header, *others):
    rows = [",".join([*pair, f"{k}.5", *others]) for k, pair in enumerate(PAIRS)]
    return "\n".join([header, *rows])


@pytest.mark.parametrize("features_in", [None, "rows", "columns"])
@pytest.mark.parametrize(
    "text",
    [
        long_table("mouse,marker,reading"),
        long_table("sample,gene_id,log2cpm,lod", "0.25"),
        long_table("SampleID,Assay,NPX,LOD,Panel", "0.25", "Oncology"),
    ],
)
def test_long_form_is_refused(save, text, features_in):
    with pytest.raises(ValueError, match="long form") as refusal:
        read(save(text), labels=save(LABELS, "labels.csv"), features_in=features_in)
    assert refusal.value.option == "ignore"


def test_long_form_with_its_own_labels_is_refused(save):
    with pytest.raises(ValueError, match="long form"):
        read(save(long_table("mouse,marker,reading,status", "1")), target="status")


@pytest.mark.parametrize("visit", ["visit", "treatment_general", "assay_day"])
def test_repeated_visits_are_not_long_form(save, visit):
    data = save(long_table(f"patient,{visit},cell_count,weight,status", "70", "ill"))
    assert read(data, target="status").X.shape == (12, 2)
    data = save(long_table("patient,visit,weight,status", "ill"))
    assert read(data, target="status", ignore="visit").X.shape == (12, 1)


def as_table(values, missing=""):
    taxa = pd.Index([f"taxon{k}" for k in range(8)], name="taxon")
    return pd.DataFrame(values, taxa, ["m1", "m2", "m3", "m4"]).to_csv(na_rep=missing)


def test_counts_that_are_often_blank_and_never_zero_get_a_warning(save):
    data, labels = save(as_table(COUNTS)), save(LABELS, "labels.csv")
    with pytest.warns(UserWarning, match="14 of 32 are blank and none is 0"):
        assert np.isnan(read(data, labels=labels).X).sum() == 14
    with pytest.warns(UserWarning, match="14 of 32 are blank"):
        read(data, features_in="columns")


@pytest.mark.filterwarnings("default")
def test_the_command_warns_of_blank_counts(save, capsys):
    data, labels = save(as_table(COUNTS)), save(LABELS, "labels.csv")
    assert main(["select", str(data), "--labels", str(labels), "-k", "1"]) == 0
    assert "warning: The values look like counts" in capsys.readouterr().err


@pytest.mark.parametrize(
    "text",
    [as_table(COUNTS, "NA"), as_table(COUNTS - 3), as_table(COUNTS + 0.5), as_table(COUNTS * 1000)],
    ids=["written as missing", "with zeros", "fractions", "intensities"],
)
def test_other_missing_values_get_no_warning(save, recwarn, text):
    read(save(text), features_in="rows")
    assert not recwarn.list
