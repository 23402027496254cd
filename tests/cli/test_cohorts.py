"""A signature meets a cohort that names, codes or scales its features otherwise."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.pipeline import make_pipeline

import gpufs
from gpufs import L1SVC, QPFS, CountTransformer, Signature, SignatureCV
from gpufs._utils.warnings import recorded
from gpufs.inputs.repeats import average_repeats
from tests.cli.pages import Page

pytestmark = pytest.mark.filterwarnings("default::UserWarning")

Y = np.array(["ill", "well"] * 20)


def genes(seed):
    values = np.random.default_rng(seed).normal(8, 1, (40, 4)) + 3 * (Y == "ill")[:, None]
    ids = pd.Index([f"s{k}" for k in range(40)], name="sample")
    return pd.DataFrame(values.round(2), ids, ["ALPHA", "BETA", "GAMMA", "DELTA"])


TRAIN, NEW = genes(0), genes(1)
CLINIC = pd.DataFrame(
    {
        "status": Y,
        "grade": [*"abcdd"] * 8,
        "drawn": (np.datetime64("2021-01-01") + np.arange(40) ** 2).astype(str),
    },
    TRAIN.index,
)
FIT = "--folds 2 --subsamples 2 --no-progress --save s.json"


@pytest.fixture
def expected(gpufs_):
    signature = SignatureCV(n_features=[4]).fit(TRAIN, Y)
    signature.save("s.json")
    CLINIC.to_csv("clinic.csv")
    return signature.decision_function(NEW)


@pytest.mark.parametrize("respell", [str.lower, lambda name: f"{name}.{len(name)}"])
def test_another_letter_case_or_a_version_is_matched_with_a_note(gpufs_, expected, respell):
    cohort = NEW.rename(columns=respell)
    for frame in (cohort, cohort.T):
        frame.to_csv("new.csv")
        outcome = gpufs_("predict s.json new.csv")
        assert_allclose(outcome.table.score_well, expected, rtol=1e-8)
        assert f"ALPHA as {respell('ALPHA')}" in outcome.err
    with pytest.warns(UserWarning, match="spelled otherwise"):
        assert_allclose(gpufs.load_signature("s.json").decision_function(cohort), expected)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["alpha", "Alpha", "BETA", "GAMMA", "DELTA"], "Several columns.*'ALPHA'"),
        (["ALPHA.1", "other", "BETA", "GAMMA", "DELTA"], "lacks 1 of .*'ALPHA'"),
        (["p1", "p2", "p3", "p4", "p5"], "lacks 4 of .*'ALPHA'.*named like 'p1'"),
    ],
)
def test_a_doubtful_name_is_never_matched(expected, names, message):
    with pytest.raises(ValueError, match=message):
        gpufs.load_signature("s.json").predict(NEW.assign(more=1.0).set_axis(names, axis=1))


def test_only_an_accession_is_matched_to_another_version_of_itself():
    ids = [f"ENSG0000000000{k}" for k in range(4)]
    for names, is_matched in ((ids, True), (["NKX2", "AC1", "AC2", "AC3"], False)):
        signature = Signature(QPFS(4)).fit(TRAIN.set_axis(names, axis=1).add_suffix(".2"), Y)
        cohort = NEW.set_axis(names, axis=1).add_suffix(".5")
        context = (
            pytest.warns(match="otherwise")
            if is_matched
            else pytest.raises(ValueError, match="lacks")
        )
        with context:
            assert signature.score(cohort, Y) > 0.9


def test_another_column_of_the_file_may_have_the_names(gpufs_, expected):
    table = NEW.T.rename_axis("symbol").reset_index().rename("probe{}_at".format)
    table.rename_axis("id").to_csv("new.csv")
    outcome = gpufs_("predict s.json new.csv --id-column id")
    assert_allclose(outcome.table.score_well, expected, rtol=1e-8)
    assert "found by the data's column 'symbol'" in outcome.err
    pd.concat([table, table[:1].rename(str.upper)]).rename_axis("id").to_csv("new.csv")
    said = gpufs_("predict s.json new.csv --id-column id").err
    assert "--merge-repeats and --id-column 'symbol'" in said


def test_a_name_that_was_not_unique_in_training_is_warned_of(gpufs_, expected):
    TRAIN.set_axis(["ALPHA", "B", "C", "ALPHA"], axis=1).assign(B=1, C=2).T.to_csv("train.csv")
    best = gpufs_(f"study train.csv --labels clinic.csv --target status -k 1 {FIT}").table.feature[
        0
    ]
    NEW.rename(columns={"ALPHA": best}).T.to_csv("new.csv")
    assert "is not unique" in gpufs_("predict s.json new.csv").err


def test_merged_repeats_are_merged_again_in_the_cohort(gpufs_, expected):
    def probes(frame):
        return pd.concat(
            [frame + 1, frame[["ALPHA", "GAMMA"]] - 1, frame[["BETA", "DELTA"]] - 1], axis=1
        )

    probes(TRAIN).T.to_csv("train.csv")
    probes(NEW).iloc[:, ::-1].T.to_csv("new.csv")
    gpufs_(f"study train.csv --labels clinic.csv --target status --merge-repeats -k 4,3 {FIT}")
    wanted = SignatureCV(n_features=[3, 4], cv=2).fit(TRAIN, Y).decision_function(NEW)
    for flags in ("", "--merge-repeats"):
        outcome = gpufs_(f"predict s.json new.csv {flags}")
        assert_allclose(outcome.table.score_well, wanted, rtol=1e-8)
        assert "warning" not in outcome.err
    assert_allclose(gpufs.load_signature("s.json").decision_function(probes(NEW)), wanted)
    assert "then averages the repeats" in gpufs_("predict s.json new.csv").err
    assert json.loads(Path("s.json").read_text())["format_version"] == 2


def test_a_file_that_averages_nothing_stays_in_the_first_format(expected):
    assert json.loads(Path("s.json").read_text())["format_version"] == 1


@pytest.mark.parametrize("status", [["mutant", "wild"] * 20, [0, 0, 1, 1] * 10])
def test_a_clinical_variable_never_stands_in_for_a_gene_of_its_name(gpufs_, expected, status):
    CLINIC.assign(ALPHA=status).to_csv("clinic.csv")
    NEW.to_csv("new.csv")
    command = "predict s.json new.csv --labels clinic.csv --target status"
    for flags in ("", "--adjust-for ALPHA", "--adjust-for BETA"):
        assert_allclose(gpufs_(f"{command} {flags}").table.score_well, expected, rtol=1e-8)
    NEW.drop(columns="ALPHA").to_csv("new.csv")
    outcome = gpufs_(command)
    assert outcome.status == 2
    assert "'ALPHA' only among the samples' variables" in outcome.err

    cells = pytest.importorskip("anndata").AnnData(NEW, obs=CLINIC.assign(ALPHA=status))
    assert_allclose(gpufs.load_signature("s.json").decision_function(cells), expected)


def test_a_kept_column_is_a_feature_first_and_else_a_variable(gpufs_):
    TRAIN.assign(status=Y).to_csv("train.csv")
    gpufs_(f"sweep train.csv --target status --keep alpha -k 3 {FIT}")
    wanted = gpufs.load_signature("s.json").decision_function(NEW)
    for data, variable in [(NEW, "mutant"), (NEW.iloc[:, 1:], NEW.ALPHA)]:
        data.to_csv("new.csv")
        CLINIC.assign(ALPHA=variable).to_csv("clinic.csv")
        outcome = gpufs_("predict s.json new.csv --labels clinic.csv --target status")
        assert_allclose(outcome.table.score_well, wanted, rtol=1e-8)


def test_a_missing_kept_category_is_asked_for_by_its_column():
    signature = Signature(QPFS(5, keep=["grade"])).fit(TRAIN.assign(grade=CLINIC.grade), Y)
    with pytest.raises(ValueError, match=r"kept variables: 'grade'\. Add a column"):
        signature.predict(NEW)


@pytest.mark.parametrize("blank", ["", "---"])
def test_features_without_a_name_are_not_averaged_or_matched_in_silence(gpufs_, expected, blank):
    TRAIN.set_axis([blank, blank, "GAMMA", "DELTA"], axis=1).T.rename_axis("gene").to_csv("a.csv")
    merged = gpufs.io.read("a.csv", labels="clinic.csv", target="status", merge_repeats=True)
    assert_allclose(merged.X, TRAIN)
    flags = "--labels clinic.csv --target status --merge-repeats"
    gpufs_(f"sweep a.csv {flags} -k 4 {FIT}")
    outcome = gpufs_("predict s.json a.csv")
    assert list(outcome.table.prediction) == list(Y)
    assert "2 of the signature's features have no real name" in outcome.err
    table = gpufs_(f"select a.csv {flags} --candidates a.csv").table
    assert sorted(table.feature) == ["DELTA", "GAMMA"]


def test_features_that_are_all_called_feature_have_real_names():
    frame = TRAIN.set_axis(range(4), axis=1).add_prefix("feature ")
    with recorded() as warnings:
        Signature(QPFS(1)).fit(frame, Y).predict(frame)
    assert warnings == []


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_a_repeat_that_a_frame_renamed_is_warned_of(expected, library):
    pd.concat([NEW, NEW[["BETA"]] + 1], axis=1).to_csv("new.csv")
    frame = pytest.importorskip(library).read_csv("new.csv")
    with pytest.warns(UserWarning, match=f"has '{frame.columns[-1]}'.*merge_repeats"):
        assert_allclose(gpufs.load_signature("s.json").decision_function(frame), expected)


def test_a_frame_is_described_by_all_its_columns(expected):
    frame = NEW.set_axis(["p1", "p2", "p3", "DELTA"], axis=1)
    with pytest.raises(ValueError, match="named like 'p1', 'p2', 'p3' and 1 more"):
        gpufs.load_signature("s.json").predict(frame)


def test_a_class_has_only_one_share(gpufs_, capsys):
    with pytest.raises(SystemExit):
        gpufs_("predict s.json new.csv --adapt --shares ill=0.1,ill=0.5")
    assert "'ill' twice" in capsys.readouterr().err


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array, sparse.csc_matrix])
@pytest.mark.parametrize("dtype", [np.int8, np.float32])
def test_averaging_repeats_equals_pandas(container, dtype):
    rng = np.random.default_rng(0)
    values = (100 * (rng.random((30, 9)) < 0.5)).astype(dtype)
    if dtype == np.float32:
        values[rng.random(values.shape) < 0.4] = np.nan
    names = [*"abacbdaef"]
    wanted = pd.DataFrame(values.astype(float)).T.groupby(names, sort=False).mean().T
    found, first = average_repeats(container(values), names, {})
    assert_allclose(found.toarray() if sparse.issparse(found) else found, wanted, rtol=1e-6)
    assert first.tolist() == [0, 1, 3, 5, 7, 8]


@pytest.mark.parametrize(
    "text",
    [
        "BETA\nDELTA\nOTHER\n",
        "gene,price\nbeta,3\ndelta,4\n",
        "BETA,DELTA\n",
        NEW[["DELTA", "BETA"]].assign(site="a").to_csv(),
        NEW[["DELTA", "BETA"]].assign(OTHER=1).T.to_csv(),
    ],
    ids=["a list", "a priced list", "one line", "a cohort", "one with features in rows"],
)
def test_candidates_are_a_list_or_a_cohort(gpufs_, text):
    TRAIN.assign(status=Y).to_csv("train.csv")
    Path("other.csv").write_text(text)
    table = gpufs_("select train.csv --target status --candidates other.csv").table
    assert sorted(table.feature) == ["BETA", "DELTA"]


def test_candidates_leave_kept_features_and_totals_alone(gpufs_):
    (2**TRAIN).round().assign(status=Y).to_csv("train.csv")
    Path("list.txt").write_text("BETA\n")
    flags = "--target status --candidates list.txt --keep GAMMA --transform logcpm"
    assert gpufs_(f"study train.csv {flags} -k 2,1 {FIT}").status == 0
    saved = json.loads(Path("s.json").read_text())
    logs = CountTransformer().transform((2**TRAIN).round())
    assert (saved["n_columns"], saved["features"][0]["name"]) == (4, "GAMMA")
    assert saved["features"][0]["mean"] == pytest.approx(logs[:, 2].mean())
    Path("list.txt").write_text("p1\np2\n")
    assert (
        "like 'ALPHA', 'BETA', 'GAMMA' and 1 more, and it has 'p1'"
        in gpufs_(f"select train.csv {flags}").err
    )


def write_bed(name, genotypes, first, second, ids=("rs1", "rs2")):
    from bed_reader import to_bed

    properties = {"sid": list(ids), "allele_1": list(first), "allele_2": list(second)}
    properties["pheno"] = np.where(Y == "ill", "2", "1")
    to_bed(f"{name}.bed", genotypes.astype(np.int8), properties)


@pytest.mark.parametrize("trained_with", ["", "--id-column variant"])
@pytest.mark.parametrize("read_with", ["", "--id-column variant"])
def test_genotypes_go_by_variant_and_allele(gpufs_, trained_with, read_with):
    genotypes = np.random.default_rng(0).integers(2, size=(40, 2)) + (Y == "ill")[:, None]
    write_bed("train", genotypes, ["A", "A"], ["G", "T"])
    gpufs_(f"sweep train.bed -k 2 {FIT} {trained_with}")
    wanted = gpufs_(f"predict s.json train.bed {trained_with}").table.score_2

    write_bed("new", np.column_stack([2 - genotypes[:, 0], genotypes[:, 1]]), [*"GA"], [*"AT"])
    outcome = gpufs_(f"predict s.json new.bed {read_with}")
    assert_allclose(outcome.table.score_2, wanted)
    assert "other allele of 'rs1'" in outcome.err
    for first, second, theirs in [("AT", "GA", "T against A"), ("AA", "CT", "A against C")]:
        write_bed("new", genotypes, [*first], [*second])
        outcome = gpufs_(f"predict s.json new.bed {read_with}")
        assert (outcome.status, f"the data counts {theirs}" in outcome.err) == (2, True)


GENOTYPES = np.column_stack([1 * (Y == "ill") + np.arange(40) % 3 // 2, np.arange(40) // 2 % 3])


@pytest.mark.parametrize(
    "flags", ["", "--id-column variant", "--id-column variant --merge-repeats"]
)
@pytest.mark.parametrize(("first", "second"), [("CG", "AA"), ("AA", "CG")])
def test_alleles_settle_a_site_that_has_three(gpufs_, flags, first, second):
    write_bed("train", GENOTYPES, "AC", "GT")
    gpufs_(f"sweep train.bed -k 1 {FIT} {flags}")
    wanted = gpufs_(f"predict s.json train.bed {flags}").table.score_2
    own = GENOTYPES[:, 0] if first[1] == "A" else 2 - GENOTYPES[:, 0]
    write_bed("new", np.column_stack([GENOTYPES[:, 1], own]), first, second, ["rs1", "rs1"])
    outcome = gpufs_(f"predict s.json new.bed {flags}")
    assert_allclose(outcome.table.score_2, wanted)
    assert "--merge-repeats" not in outcome.err


def test_a_variant_without_an_id_is_not_found_by_its_dot(gpufs_):
    write_bed("train", GENOTYPES, "AC", "GT", [".", "rs2"])
    gpufs_(f"sweep train.bed -k 1 {FIT}")
    assert "no real name: '._A'" in gpufs_("predict s.json train.bed").err
    write_bed("new", GENOTYPES, "GC", "AT", [".", "rs2"])
    assert "lacks 1 of" in gpufs_("predict s.json new.bed").err


def test_candidates_go_by_the_alleles_in_the_names_of_a_raw_file(gpufs_):
    pedigree = {"FID": TRAIN.index, "IID": TRAIN.index, "PAT": 0, "MAT": 0, "SEX": 1}
    samples = pd.DataFrame(pedigree | {"PHENOTYPE": 1 + (Y == "ill")})
    files = {"t": ["rs1_A", "rs2_C"], "swapped": ["rs1_G", "rs2_T"], "other": ["rs8_A", "rs9_C"]}
    for name, variants in files.items():
        table = samples.join(pd.DataFrame(GENOTYPES, columns=variants))
        table.to_csv(f"{name}.raw", sep=" ", index=False)
    write_bed("new", GENOTYPES, "GG", "AT")
    assert list(gpufs_("select t.raw --candidates new.bed").table.feature) == ["rs1_A"]
    assert "Of 'rs1' it counts G" in gpufs_("select t.raw --candidates swapped.raw").err
    assert "it has 'rs8_A', 'rs9_C'" in gpufs_("select t.raw --candidates other.raw").err


def test_names_that_give_only_the_counted_allele_cannot_show_a_swap():
    frame = pd.DataFrame({"rs1_A": 1 * (Y == "ill") + np.arange(40) % 3 // 2})
    signature = Signature(QPFS(1)).fit(frame, Y)
    with pytest.raises(ValueError, match="allele A of 'rs1', and the data counts G"):
        signature.predict(frame.set_axis(["rs1_G"], axis=1))
    with pytest.warns(UserWarning, match="other allele of 'rs1'"):
        found = signature.predict(2 - frame.set_axis(["rs1_G(/A)"], axis=1))
    assert_array_equal(found, signature.predict(frame))


def test_a_header_of_numbers_names_the_features(gpufs_):
    numbered = [frame.set_axis([1, 2, 3, 4], axis=1) * [1, 5, 25, 125] for frame in (TRAIN, NEW)]
    numbered[0].assign(status=Y).to_csv("train.csv", index=False)
    numbered[1].iloc[:, ::-1].assign(status=Y).to_csv("new.csv", index=False)
    gpufs_(f"sweep train.csv --target status -k 4 {FIT}")
    assert list(gpufs_("predict s.json new.csv --target status").table.prediction) == list(Y)


@pytest.mark.parametrize("transform", [None, "logcpm"])
def test_kept_categories_and_dates_are_encoded_alike_everywhere(gpufs_, expected, transform):
    train, new = ((2**frame).round() for frame in (TRAIN, NEW))
    train.to_csv("train.csv")
    new.to_csv("new.csv")
    labels = "--labels clinic.csv --target status"
    flags = f"--keep grade --keep drawn -k 6,7 {f'--transform {transform}' if transform else ''}"
    gpufs_(f"study train.csv {labels} {flags} {FIT}")
    wanted = gpufs_(f"predict s.json new.csv {labels}").table.score_well

    selector = QPFS(measure="signed_correlation", keep=["grade", "drawn"])
    selector = make_pipeline(CountTransformer(), selector) if transform else selector
    known = CLINIC[["grade", "drawn"]]
    typed = known.astype({"grade": "category", "drawn": "datetime64[ns]"})
    for signature in (
        gpufs.load_signature("s.json"),
        SignatureCV(selector, n_features=[6, 7], cv=2).fit(known.join(train), Y),
        gpufs.study(train.join(typed), Y, selector=selector, n_features=[6, 7], cv=2).signature,
    ):
        for frame in (new.join(CLINIC), typed.join(new)):
            assert_allclose(signature.decision_function(frame), wanted, rtol=1e-7)
        assert_allclose(signature.decision_function(new.join(known)[:1]), wanted[:1], rtol=1e-7)
    with pytest.raises(ValueError, match=r"'drawn' has '03/01/2021'.*2021-03-15"):
        signature.predict(new.join(known).assign(drawn="03/01/2021"))


def test_only_the_training_samples_are_taken_for_them(gpufs_):
    (TRAIN - TRAIN.mean()).assign(status=Y).to_csv("train.csv")
    (NEW - NEW.mean()).to_csv("new.csv")
    gpufs_(f"sweep train.csv --target status {FIT}")
    assert "fitted on" not in gpufs_("predict s.json new.csv").err
    assert "that the signature was fitted on" in gpufs_("predict s.json train.csv").err


@pytest.mark.parametrize("dtype", [object, str, "category"])
def test_genes_that_are_not_held_as_numbers_stay_in_the_totals(dtype):
    counts = (2**NEW).round()
    signature = Signature(make_pipeline(CountTransformer(), QPFS(1))).fit(counts, Y)
    others = counts.columns.difference(signature.features_)
    held = counts.astype(dict.fromkeys(others, dtype)).assign(id="p1", drawn=CLINIC.drawn)
    assert_array_equal(signature.decision_function(held), signature.decision_function(counts))
    with pytest.raises(ValueError, match=f"'{others[0]}' is mostly numbers, but has 'n.d.'"):
        signature.predict(held.assign(**{others[0]: ["n.d.", *counts[others[0]][1:]]}))


def test_columns_that_go_by_position_are_watched():
    values = TRAIN.to_numpy() * [1, 1, 1, 0]
    with pytest.warns(UserWarning, match="X has 3 features, but the signature was fitted on 4"):
        Signature(QPFS(1)).fit(values, Y).predict(pd.DataFrame(values[:, :3]))
    frame = pd.DataFrame(values)
    for use in (QPFS(2).fit(frame, Y).transform, L1SVC().fit(frame, Y).predict):
        with pytest.warns(UserWarning, match="another order than in training"):
            use(frame.iloc[:, ::-1])


@pytest.mark.parametrize("dtype", ["datetime64[ns]", "timedelta64[ns]"])
def test_classes_of_times_are_not_saved_as_numbers(tmp_path, dtype):
    signature = Signature(QPFS(1)).fit(TRAIN, (np.arange(40) % 2).astype(dtype))
    with pytest.raises(ValueError, match="classes as text or numbers"):
        signature.save(tmp_path / "s.json")


def test_the_command_adapts_saves_and_validates_as_python_does(gpufs_, figures, expected):
    cohort = (3 * NEW + 40).drop(columns="BETA")
    cohort.to_csv("new.csv")
    line = "predict s.json new.csv --labels clinic.csv --target status"
    assert (
        "--adapt leaves them out. Or fit the signature again, with --candidates" in gpufs_(line).err
    )
    found = figures(
        f"{line} --adapt --shares ill=40% --save a.json --report r.html --adjust-for grade"
    )
    with pytest.warns(UserWarning, match="absent"):
        adapted = gpufs.load_signature("s.json").adapt(cohort, shares={"ill": 0.4})
    wanted = gpufs.validate(adapted, cohort, Y, covariates=CLINIC.grade)
    for name, interval in wanted.scores.items():
        assert_allclose(found["validation"]["scores"][name], interval)
    assert found["validation"]["added_value_p_value"] == pytest.approx(wanted.added_value_p_value)
    assert_allclose(
        gpufs.load_signature("a.json").predict_proba(cohort), adapted.predict_proba(cohort)
    )
    assert "It was adapted" in Page(Path("r.html")).text
    assert "--save needs --adapt" in gpufs_(f"{line} --save b.json").err
    assert "name the labels with --target" in gpufs_("predict s.json new.csv --report r.html").err


def test_an_er_signature_of_one_breast_cohort_holds_in_another(gpufs_, figures, data_folder):
    for name in ("vdx", "nki"):
        with np.load(data_folder / f"{name}.npz") as stored:
            frame = pd.DataFrame(stored["X"], columns=stored["feature_names"])
            labels = stored["y"]
        frame.assign(er=labels).rename("s{}".format).to_csv(f"{name}.csv")
    train = "study vdx.csv --target er --merge-repeats --save s.json"
    assert gpufs_(f"{train} --candidates nki.csv").status == 0
    assert "--adapt" in figures("predict s.json nki.csv --target er")["warnings"][0]
    found = figures("predict s.json nki.csv --target er --adapt")
    assert (found["metrics"][0]["value"] >= 0.88, found["warnings"]) == (True, [])

    names = gpufs.load_signature("s.json").features_
    lacking = frame.drop(columns=names[::4]).assign(er=labels)
    lacking.rename("s{}".format).to_csv("fewer.csv")
    found = figures("predict s.json fewer.csv --target er --adapt")
    assert found["metrics"][0]["value"] >= 0.88
    assert "are absent" in found["warnings"][0]
