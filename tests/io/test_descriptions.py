"""What a file says of each feature, and the description that is chosen from it."""

import numpy as np
import pandas as pd
import pytest

from gpufs.io import read
from gpufs.io.descriptions import describe_features
from gpufs.io.variables import with_features, with_more_features

GCT = "#1.3\n3\t1\t2\t0\nid\tDescription\tsymbol\ts1\n"
GCT += "a\t{}\tTP53\t1\nb\t{}\t-666\t2\na\t{}\tMYC\t3\n"
PLATFORM = """#ID = Probe set, as in "a"
#Gene Title = Title of the gene; see LINK_PRE:"http://example.org/?id="
#Gene Symbol =
ID\tSpecies Scientific Name\tAnnotation Date\tTarget Description\tGene Title\tGene Symbol
z\tHomo sapiens\tOct 6, 2014\tgb:3\tactin\tACTB
a\tHomo sapiens\tOct 6, 2014\tgb:1\t5' nucleotidase, ecto\tNT5E
control\tHomo sapiens\tOct 6, 2014\t\t\t
"""


@pytest.fixture
def study(save):
    return read(save(GCT.format("kinase", "na", "ligase"), "a.gct"))


def lists(study):
    return {name: texts.tolist() for name, texts in study.feature_annotations.items()}


def describe(study, annotate=None):
    descriptions, note = describe_features(study, annotate and str(annotate), "1 MB")
    return descriptions.tolist(), note


def test_gct_keeps_its_row_metadata(study):
    assert lists(study) == {
        "Description": ["kinase", None, "ligase"],
        "symbol": ["TP53", None, "MYC"],
    }


def test_res_keeps_the_column_that_does_not_name_the_features(save):
    file = save("Description\tAccession\ts1\t\n\n2\nkinase\ta\t1\tP\nligase\tb\t2\tA\n", "a.res")
    assert lists(read(file)) == {"Description": ["kinase", "ligase"]}
    assert lists(read(file, id_column="Description")) == {"Accession": ["a", "b"]}


@pytest.mark.parametrize("labels", [None, "id,y\ns1,u\ns2,v\n"])
def test_a_table_keeps_the_text_of_kept_features_but_no_calls(save, labels):
    text = ",Gene Description,probe,s1,call,s2,call,Entrez ID\n"
    text += "0,a kinase,a,1,P,2,A,007\n1,a ligase,b,3,A,4,P,8\n2,NA,c,5,P,6,M,\n"
    study = read(save(text), labels=labels and save(labels, "labels.csv"), ignore="b")
    assert lists(study) == {"Gene Description": ["a kinase", None], "Entrez ID": ["007", None]}


def test_npz_keeps_vectors_with_an_entry_for_each_feature(tmp_path):
    vectors = {"y": [0, 1], "age": [50, 60], "chromosome": ["X", "", "7"], "gc": [0.5, np.nan, 1]}
    np.savez(tmp_path / "a.npz", X=np.ones((2, 3)), **vectors)
    assert lists(read(tmp_path / "a.npz")) == {
        "chromosome": ["X", None, "7"],
        "gc": ["0.5", None, "1"],
    }


def test_h5ad_keeps_var(tmp_path):
    anndata = pytest.importorskip("anndata")
    columns = {"symbol": pd.Categorical(["MYC", None]), "n_cells": [3, 4]}
    var = pd.DataFrame(columns, index=pd.Index(["E1", "E2"], dtype=object))
    with anndata.settings.override(allow_write_nullable_strings=True):
        anndata.AnnData(np.eye(2), var=var).write_h5ad(tmp_path / "a.h5ad")
    assert lists(read(tmp_path / "a.h5ad")) == {"symbol": ["MYC", None], "n_cells": ["3", "4"]}
    assert lists(read(tmp_path / "a.h5ad", id_column="symbol"))["var_names"] == ["E1", "E2"]


def test_annotations_count_toward_the_limit(tmp_path, save):
    vectors = {f"v{k}": np.zeros(1000, bool) for k in range(20)}  # 20 kB, and 1.28 MB as text
    np.savez(tmp_path / "a.npz", X=np.ones((2, 1000)), **vectors)
    gct = save("#1.3\n1000\t1\t20\t0\nid" + "\tv" * 20 + "\ts\n" + ("g\t" * 21 + "1\n") * 1000)
    for file in (tmp_path / "a.npz", gct):
        with pytest.raises(ValueError, match="limit of 1 MB"):
            read(file, max_size="1 MB")


def test_annotations_follow_the_features(study):
    changed = with_more_features(with_features(study, np.array([2, 0])), {"age": np.array([50])})
    assert lists(changed)["symbol"] == ["MYC", "TP53", None]


def test_a_description_comes_before_a_symbol(study):
    note = "The descriptions are the data's 'Description'."
    assert describe(study) == (["kinase", None, "ligase"], note)


@pytest.mark.parametrize("cells", [("a", "b", "a"), ("na", "na", "na"), ("---", "", "none")])
def test_a_column_that_says_nothing_is_passed_over(save, cells):
    assert describe(read(save(GCT.format(*cells))))[0] == ["TP53", None, "MYC"]


def test_another_column_describes_only_when_it_is_named(save):
    study = read(save("gene,band,s1\na,17p,1\nb,8q,2\n"), features_in="rows")
    assert describe(study) == ([None, None], None)
    assert describe(study, "Band")[0] == ["17p", "8q"]


def test_an_unknown_column_lists_those_that_exist(study):
    with pytest.raises(ValueError, match=r"^annotate names 'typo'.*'Description', 'symbol'"):
        describe(study, "typo")


def test_a_platform_table_is_joined_and_repeats_share_a_description(study, save):
    descriptions, note = describe(study, save(PLATFORM, "GPL.txt"))
    assert descriptions == ["5' nucleotidase, ecto", None, "5' nucleotidase, ecto"]
    assert note == "The descriptions are from 'Gene Title' of GPL.txt, matching 2 of 3 features."


@pytest.mark.parametrize(
    "text",
    [
        "what,probe\nligase,b\nkinase,a\n",
        "a\tkinase\nb\tligase\n",
        ",probe,what\n0,b,ligase\n1,a,kinase\n",
        "alias;symbol;probe\nb;kinase;a\nx;ligase;b\n",
    ],
)
def test_the_column_with_most_names_is_the_key(study, save, text):
    assert describe(study, save(text, "genes.txt"))[0] == ["kinase", "ligase", "kinase"]


def test_a_workbook_describes_too(study, tmp_path):
    pd.DataFrame({"id": ["b"], "name": ["ligase"]}).to_excel(tmp_path / "genes.xlsx")
    assert describe(study, tmp_path / "genes.xlsx")[0] == [None, "ligase", None]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,description\nx,kinase\n", "genes.csv names none of the features"),
        ("id,band,strand\na,17p,minus\n", "It has 'id', 'band', 'strand'"),
        ("id,description\n" + "a,kinase\n" * 10_000, "limit of 1 MB"),
    ],
    ids=["other features", "no description", "too large"],
)
def test_a_table_that_cannot_describe_is_refused(study, save, text, message):
    with pytest.raises(ValueError, match=message):
        describe(study, save(text, "genes.csv"))
