"""Tables as people save them give what a clean one gives, or a message that says where."""

import gzip

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gpufs.io import read

X = np.random.default_rng(0).normal(5, 2, (6, 4)).round(4)
X[2, 1] = np.nan
GENES, SAMPLES = ["ID1", "Gène", "NA", "MYC"], [f"s{k}" for k in range(6)]
Y = ["ill", "well", "ill", "ill", "well", "well"]
WIDE = pd.DataFrame(X, pd.Index(SAMPLES, name="sample"), GENES).assign(Diagnosis=Y)
TALL = pd.DataFrame(X.T, pd.Index(GENES, name="gene"), SAMPLES)
LABELS = "id,status\ns5,well\ns4,well\ns3,ill\ns2,ill\ns1,well\ns0,ill\n"


@pytest.fixture
def save(tmp_path):
    def save(content, name="data.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


def assert_clean(study):
    assert_allclose(study.X, X, rtol=1e-14)
    assert (list(study.y), list(study.feature_names)) == (Y, GENES)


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


def test_labels_in_a_row_or_in_the_header(save):
    assert_clean(read(save(WIDE.assign(site="here").T.to_csv()), target="diagnosis"))
    assert_clean(read(save(TALL.set_axis(Y, axis=1).to_csv())))
    assert_clean(read(save(TALL.set_axis(Y, axis=1).to_csv()), target="gene"))


def test_a_workbook(tmp_path):
    with pd.ExcelWriter(file := tmp_path / "book.xlsx") as book:
        pd.DataFrame(["Exported today"]).to_excel(book, sheet_name="cover")
        WIDE.to_excel(book, sheet_name="wide", startrow=2, startcol=1)
        book.sheets["wide"]["B1"] = "A title"
        TALL.to_excel(book, sheet_name="tall", na_rep="#N/A")
    WIDE[["Diagnosis"]].to_excel(labels := tmp_path / "labels.xlsx")
    assert_clean(read(file, target="Diagnosis"))
    assert_clean(read(file, sheet="Tall", labels=labels))
    with pytest.raises(ValueError, match="no sheet 'x', only 'cover', 'wide', 'tall'"):
        read(file, sheet="x")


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
    with pytest.raises(ValueError, match=r"no label in labels.csv: 's3'.*--drop-unlabeled"):
        read(data, labels=short)
    assert "s3" not in read(data, labels=short, drop_unlabeled=True).sample_ids
    with pytest.raises(ValueError, match="'s3' two labels"):
        read(data, labels=save(LABELS + "s3,well\n", "labels.csv"))


def test_a_wider_label_file_needs_a_target(save):
    data, labels = save(TALL.to_csv()), save(WIDE.to_csv(), "labels.csv")
    with pytest.raises(ValueError, match="with --target"):
        read(data, labels=labels)
    assert_clean(read(data, labels=labels, target="DIAGNOSIS"))


def test_a_doubtful_orientation_is_asked_for(save):
    data, labels = save(TALL.iloc[:, :4].to_csv()), save("a\nb\na\nb\n", "labels.txt")
    with pytest.raises(ValueError, match=r"--features-in rows\|columns"):
        read(data, labels=labels)
    assert_allclose(read(data, labels=labels, features_in="rows").X, X[:4])
    assert_allclose(read(data, labels=labels, features_in="columns").X, X[:4].T)


@pytest.mark.parametrize("name", ["ID", "patient_id", "Sample No.", "PatientID", "Entrez ID"])
def test_numeric_ids_are_never_data(save, name):
    frame = WIDE.copy()
    frame.insert(2, name, [104, 101, 333, 7, 12, 90])
    assert_clean(read(save(frame.to_csv(index=False)), target="Diagnosis"))


def test_a_table_without_a_header_loses_no_row(save):
    study = read(save(WIDE.to_csv(index=False, header=False)), target="5")
    assert_allclose(study.X, X)
    assert list(study.y) == Y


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
    with pytest.raises(ValueError, match="--ignore names 'typo'"):
        read(data, features_in="rows", ignore=["typo"])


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


@pytest.mark.parametrize("cells", [["<LOD"] * 5 + [1.5], [f"{k}%" for k in range(6)]])
def test_a_column_of_faulty_measurements_is_not_dropped_as_text(save, cells):
    with pytest.raises(ValueError, match=r"line 2, column 5 \('MYC'\)"):
        read(save(WIDE.assign(MYC=cells).to_csv()), target="Diagnosis")


def test_a_comma_that_could_group_thousands_is_not_guessed(save):
    data = save("a\tb\ty\n1,234\t12\tu\n900\t2,500\tv\n")
    with pytest.raises(ValueError, match="decimals or thousands"):
        read(data, target="y")
    assert_array_equal(read(data, target="y", decimal=",").X, [[1.234, 12], [900, 2.5]])


@pytest.mark.parametrize("seed", range(25))
def test_random_tables_come_back(save, seed):
    rng = np.random.default_rng(seed)
    n, p = rng.integers(3, 40, 2)
    values = (rng.normal(size=(n, p)) * 10.0 ** rng.integers(-8, 8, p)).round(
        rng.choice([0, 5, 12])
    )
    values[rng.random((n, p)) < 0.1] = np.nan
    names = ["".join(rng.choice(list("gé,;\" '#|"), 4)).strip() + f"g{j}" for j in range(p)]
    frame = pd.DataFrame(values, [f"s{i}" for i in range(n)], names).assign(y=np.arange(n) % 2)
    style = [{}, {"sep": "\t"}, {"sep": ";", "decimal": ","}][seed % 3]
    study = read(save((frame.T if seed % 2 else frame).to_csv(**style)), target="y")
    assert_allclose(study.X, values, rtol=1e-12)
    assert (list(study.feature_names), list(study.y)) == (names, list(frame.y))


@pytest.mark.parametrize("typed", ["Ill", "ill.", "i ll"])
def test_labels_that_look_alike_get_a_warning(save, typed):
    with pytest.warns(UserWarning, match="look alike"):
        read(save(WIDE.assign(Diagnosis=[typed, *Y[1:]]).to_csv()), target="Diagnosis")


def test_a_total_row_and_the_case_of_ids_change_nothing(save):
    text = TALL.rename(columns=str.upper).to_csv() + "Total,1,2,3,4,5,6\n"
    assert_clean(read(save(text), labels=save(LABELS, "labels.csv")))


def test_ids_alone_are_not_labels(save):
    with pytest.raises(ValueError, match="no labels beside them"):
        read(save(TALL.to_csv()), labels=save("\n".join(SAMPLES), "labels.csv"))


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


def test_a_first_row_of_numbers(save):
    counts, spectra = "G0,10,20,31\nG1,1,2,3\n", "sample,400.5,401.5\ns1,1,2\ns2,3,4\n"
    assert list(read(save(counts), features_in="rows").feature_names) == ["G0", "G1"]
    assert list(read(save(counts), features_in="rows", header=True).feature_names) == ["G1"]
    assert list(read(save(spectra), features_in="columns").feature_names) == ["400.5", "401.5"]


@pytest.mark.parametrize("mark", ".,")
def test_thousands_in_a_semicolon_file_are_not_guessed(save, mark):
    with pytest.raises(ValueError, match="decimals or thousands"):
        read(save(f"a;b;y\n1{mark}234;12;u\n987;2{mark}500;v\n"), target="y")


def test_a_formula_without_a_saved_value_gets_a_warning(tmp_path):
    WIDE.assign(MYC="=B2+1").to_excel(tmp_path / "a.xlsx")
    with pytest.warns(UserWarning, match="no saved value, first in cell E2"):
        read(tmp_path / "a.xlsx", target="Diagnosis")
