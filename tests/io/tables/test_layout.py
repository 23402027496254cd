"""Which way round a table is, and the roles of its columns and rows."""

import pandas as pd
import pytest
from numpy.testing import assert_allclose

from gpufs.io import read
from tests.io.clean import LABELS, SAMPLES, TALL, WIDE, X, Y, assert_clean


def test_labels_in_a_row_or_in_the_header(save):
    assert_clean(read(save(WIDE.assign(site="here").T.to_csv()), target="diagnosis"))
    assert_clean(read(save(TALL.set_axis(Y, axis=1).to_csv())))
    assert_clean(read(save(TALL.set_axis(Y, axis=1).to_csv()), target="gene"))


def test_a_doubtful_orientation_is_asked_for(save):
    data, labels = save(TALL.iloc[:, :4].to_csv()), save("a\nb\na\nb\n", "labels.txt")
    with pytest.raises(ValueError, match="features_in='rows' or 'columns'"):
        read(data, labels=labels)
    assert_allclose(read(data, labels=labels, features_in="rows").X, X[:4])
    assert_allclose(read(data, labels=labels, features_in="columns").X, X[:4].T)


@pytest.mark.parametrize("name", ["ID", "patient_id", "Sample No.", "PatientID", "Entrez ID"])
def test_numeric_ids_are_never_data(save, name):
    frame = WIDE.copy()
    frame.insert(2, name, [104, 101, 333, 7, 12, 90])
    assert_clean(read(save(frame.to_csv(index=False)), target="Diagnosis"))


@pytest.mark.parametrize("cells", [["<LOD"] * 5 + [1.5], [f"{k}%" for k in range(6)]])
def test_a_column_of_faulty_measurements_is_not_dropped_as_text(save, cells):
    with pytest.raises(ValueError, match=r"line 2, column 5 \('MYC'\)"):
        read(save(WIDE.assign(MYC=cells).to_csv()), target="Diagnosis")


def test_a_total_row_and_the_case_of_ids_change_nothing(save):
    text = TALL.rename(columns=str.upper).to_csv() + "Total,1,2,3,4,5,6\n"
    assert_clean(read(save(text), labels=save(LABELS, "labels.csv")))


GENES_BY_4 = "gene,s1,s2,s3,s4\n" + "".join(f"G{k},{k}.5,1,2,3\n" for k in range(9))
BY_NUMBER = "1,1.5,2\n2,3,4\n3,5,6\n4,1,1\n"


@pytest.mark.parametrize(
    ("data", "labels", "target"),
    [
        ("sample,g1,g2\n" + BY_NUMBER, ",sample,y\n1,4,b\n2,3,b\n3,2,a\n4,1,a", "y"),
        ("mouse,g1,g2\n" + BY_NUMBER, "mouse,y\n4,b\n3,b\n2,a\n1,a", None),
        (
            "id,g1,y,g2\ns1,1,0,2\ns2,3,0,4\ns3,5,1,6\ns4,1,1,1",
            "id,y\ns1,a\ns2,a\ns3,b\ns4,b",
            None,
        ),
        ("id,g1,g2\ns1,1,2\ns2,3,4\ns3,5,6\ns4,1,1", "id y\ns4 b\ns3 b\ns2 a\ns1 a", None),
        (
            "gene,s1,s2,s3,s4\npatient_id,7,8,9,5\ny,a,a,b,b\ng1,1,2,3,4\ng2,1,1,2,2\n__x,1,1,1,1",
            None,
            "y",
        ),
        ("Gene name,Symbol,1,2,3,4\nsome one,g1,1,2,3,4\nan other,g2,4,3,2,1", "a\na\nb\nb", None),
        (
            "Geneid,Chr,Start,End,Length,a,b,c,d\ng1,1,5;9,7;12,5,1,2,3,4\ng2,2,5,7,2,4,3,2,1",
            "a\na\nb\nb",
            None,
        ),
        ("Data, batch 1, 2020\nid,g1,g2,y\ns1,1,2,a\ns2,3,4,a\ns3,5,6,b\ns4,1,1,b", None, "y"),
        ("ParticipantID,g1,call,g2,y\n7,1,u,2,a\n9,3,v,4,a\n8,5,u,6,b\n2,1,u,1,b", None, "y"),
    ],
)
def test_layouts_that_invite_a_misreading(save, data, labels, target):
    study = read(save(data), labels=labels and save(labels, "labels.txt"), target=target)
    assert (list(study.y), list(study.feature_names)) == (list("aabb"), ["g1", "g2"])


@pytest.mark.parametrize(
    ("labels", "target", "message"),
    [
        (",sample,y\n0,S-4,b\n1,S-3,b\n2,S-2,a\n3,S-1,a", "y", "no label in labels.txt: 's1'"),
        ("group\na\n\nb\nb", None, "starts with 'group'"),
    ],
)
def test_doubtful_labels_are_not_taken_by_position(save, labels, target, message):
    with pytest.raises(ValueError, match=message):
        read(save(GENES_BY_4), labels=save(labels, "labels.txt"), target=target)


def test_a_lone_column_of_labels_keeps_its_commas_and_spellings(save):
    data = save(GENES_BY_4)
    assert list(read(data, labels=save("age\n41,5\n52,5\n3\n4", "y.txt")).y) == [41.5, 52.5, 3, 4]
    assert len(set(read(data, labels=save("1.1\n1.10\n1.1\n1.10", "y.txt")).y)) == 2


def test_features_are_named_by_symbols_unless_id_column_says_otherwise(save):
    frame = TALL.rename_axis("Hugo_Symbol")
    frame.insert(0, "Entrez_Gene_Id", [901, 17, 5230, 46])
    data, labels = save(frame.to_csv(sep="\t")), save(LABELS, "labels.csv")
    study = read(data, labels=labels)
    assert_clean(study)
    assert "id_column" in " ".join(study.notes)
    numbered = read(data, labels=labels, id_column="entrez gene id")
    assert list(numbered.feature_names) == ["901", "17", "5230", "46"]
    with pytest.raises(ValueError, match="id_column names 'typo'"):
        read(data, labels=labels, id_column="typo")


def test_id_column_takes_numbers_out_of_the_features(save):
    study = read(
        save(WIDE.assign(tube=[7, 3, 9, 1, 4, 8]).to_csv()), target="Diagnosis", id_column="tube"
    )
    assert_clean(study)
    assert list(study.sample_ids) == list("739148")


def test_columns_that_the_label_file_lacks_are_never_parsed(save):
    raw = TALL.add_prefix("raw ").assign(score=[1.5, "oops", 3.5, 4], size="1,234")
    others = {"Reverse": "", "id": range(4), "unique": ["True", "True;False", "True", "False"]}
    data = save(
        pd.concat([raw, TALL], axis=1).assign(**others).to_csv(sep="\t", index_label="Protein IDs")
    )
    labels = save(LABELS, "labels.csv")
    assert_clean(read(data, labels=labels, drop_unlabeled=True))
    with pytest.raises(ValueError, match=r"8 sample\(s\) have no label"):
        read(data, labels=labels)


def test_an_empty_description_column_is_left_out(save):
    assert_clean(read(save(TALL.assign(alias="").to_csv()), labels=save(LABELS, "labels.csv")))
    assert_clean(read(save(WIDE.T.assign(alias="").to_csv()), target="Diagnosis"))
    assert_clean(read(save(WIDE.assign(Description="").to_csv()), target="Diagnosis"))


def test_cases_in_the_header_are_no_ids(save):
    labels = ["case", "control"] * 3
    assert list(read(save(TALL.set_axis(labels, axis=1).to_csv())).y) == labels


@pytest.mark.parametrize("cell", ["(1.5)", "1.5-"])
def test_negatives_as_accountants_write_them_are_not_dropped_as_text(save, cell):
    for frame in (WIDE.assign(MYC=cell), WIDE.assign(MYC=cell).T):
        with pytest.raises(ValueError, match="not a finite number"):
            read(save(frame.to_csv()), target="Diagnosis")


def test_dates_and_a_last_row_of_totals_are_left_out(save):
    text = WIDE.assign(seen="10.01.2024").to_csv() + "Total,1,2,3,4,,\n"
    assert_clean(read(save(text), target="Diagnosis"))


def test_a_sample_of_missing_values_keeps_its_place_among_the_labels(save):
    study = read(save(TALL.assign(s0="NA").to_csv()), labels=save("\n".join(Y), "labels.txt"))
    assert (list(study.sample_ids), list(study.y)) == (SAMPLES, Y)


def test_numbered_features_are_not_mistaken_for_numbered_samples(save):
    data = save("1,2,3,4,5,6,7\n" + "0.5,1,1,1,1,1,1\n" * 3)
    assert read(data, labels=save("id,y\n1,a\n2,a\n3,b\n", "labels.csv")).X.shape == (3, 7)


def test_features_are_named_by_words_rather_than_lists_of_numbers(save):
    text = "clade_name\tNCBI_tax_id\ts1\ts2\nk__A|p__B\t2|12\t1\t2\nk__A|p__C\t2|13\t3\t4\n"
    assert list(read(save(text), features_in="rows").feature_names) == ["k__A|p__B", "k__A|p__C"]


def test_the_positions_of_a_bed_file_are_no_samples(save):
    text = "#chr\tstart\tend\tgene_id\ts1\ts2\n1\t10\t11\tA\t1\t2\n2\t30\t31\tB\t3\t4\n"
    assert_allclose(read(save(text), features_in="rows").X, [[1, 3], [2, 4]])


def test_a_row_of_ids_overrules_a_header_that_the_label_file_knows(save):
    data = save("gene,a,b,c\nsample,x,a,b\ng1,1,2,3\ng2,4,5,6\n")
    labels = save("id,y\na,u\nb,v\n", "labels.csv")
    study = read(data, labels=labels, id_column="sample", drop_unlabeled=True)
    assert_allclose(study.X, [[2, 5], [3, 6]])
