"""The flags that name variables: --time, --event, --adjust-for and --keep."""

import io
import json
from argparse import Namespace

import numpy as np
import pandas as pd
import pytest

import gpufs
from gpufs.cli import main, prepare
from tests import problems

X, Y = problems.survival(0, 48, 20)
GENES = pd.DataFrame(X, index=[f"s{i}" for i in range(48)]).add_prefix("g").rename_axis("sample")
CLINIC = pd.DataFrame(
    {
        "days": Y["time"],
        "died": Y["event"].astype(int),
        "age": 50 + 9 * X[:, 1] + np.arange(48) % 7,
        "batch": np.arange(48) % 3 + 1,
        "stage": np.array(["I", "II", "III", "II"])[np.arange(48) % 4],
    },
    index=GENES.index,
)
SURVIVAL = "--time", "days", "--event", "died"
SIGNED = "--measure", "signed_correlation"


@pytest.fixture(params=["one file", "two files"])
def write(request, tmp_path):
    def write(clinic=CLINIC):
        if request.param == "one file":
            GENES.join(clinic).to_csv(tmp_path / "all.csv")
            unused = [part for name in ("age", "batch") for part in ("--ignore", name)]
            return [str(tmp_path / "all.csv"), *unused]
        GENES.T.rename_axis("gene").to_csv(tmp_path / "genes.csv")
        clinic[::-1].to_csv(tmp_path / "clinic.csv")
        return [str(tmp_path / "genes.csv"), "--labels", str(tmp_path / "clinic.csv")]

    return write


def selected(capsys, *arguments):
    assert main(["select", *arguments, "-k", "6"]) == 0
    return list(pd.read_csv(io.StringIO(capsys.readouterr().out)).feature)


def expected(selector, frame=GENES, **known):
    return list(frame.columns[selector.fit(frame, Y, **known).order_[:6]])


@pytest.mark.parametrize(
    ("flags", "selector"),
    [
        (SIGNED, gpufs.QPFS(6, measure="signed_correlation")),
        (("--method", "mrmr", "--measure", "correlation"), gpufs.MRMR(6, measure="correlation")),
        (("--method", "jmi", "--keep", "g9"), gpufs.JMI(6, keep=[9])),
        (("--method", "cmim"), gpufs.CMIM(6)),
    ],
)
def test_select_takes_survival_with_every_method(write, capsys, flags, selector):
    assert selected(capsys, *write(), *SURVIVAL, *flags) == expected(selector)


@pytest.mark.parametrize("words", [("alive", "Dead"), ("0:LIVING", "1:DECEASED"), (False, True)])
def test_events_may_be_words(write, capsys, words):
    file = write(CLINIC.assign(died=np.array(words)[CLINIC.died]))
    assert selected(capsys, *file, *SURVIVAL, "--method", "jmi") == expected(gpufs.JMI(6))


def test_confounders_are_no_features_and_numbered_batches_are_categories(tmp_path, capsys):
    GENES.join(CLINIC).to_csv(file := tmp_path / "all.csv")
    flags = "--adjust-for", "age", "--adjust-for", "batch", "--adjust-for", "stage"
    known = CLINIC[["age", "batch", "stage"]].astype({"batch": str})
    selector = gpufs.QPFS(6, measure="signed_correlation")
    found = selected(capsys, str(file), *SURVIVAL, *SIGNED, *flags)
    assert found == expected(selector, confounders=known)


def test_a_clinical_variable_may_be_kept(write, capsys):
    frame = GENES.join(CLINIC.age).join(pd.get_dummies(CLINIC[["stage"]], prefix_sep="=") * 1)
    selector = gpufs.QPFS(6, measure="signed_correlation", keep=["stage=II", "stage=III", "age"])
    found = selected(capsys, *write(), *SURVIVAL, *SIGNED, "--keep", "stage", "--keep", "age")
    assert found == expected(selector, frame)


@pytest.mark.parametrize("method", ["qpfs", "mrmr"])
def test_sweep_reports_on_survival(write, tmp_path, method):
    out, page = tmp_path / "out.json", tmp_path / "page.html"
    flags = "--adjust-for", "batch", "--keep", "g7", "-k", "1,4", "--folds", "3", "--method", method
    outputs = "--subsamples", "4", "-o", str(out), "--report", str(page)
    assert main(["sweep", *write(), *SURVIVAL, *SIGNED, *flags, *outputs]) == 0
    found = json.loads(out.read_text())
    assert found["chosen"] == {"n_features": 4}
    assert found["features"][0]["feature"] == "g7"
    assert found["nested_error"]["mean_error"] < 0.4 < found["baseline_error"]
    assert "concordance" in page.read_text("utf-8")


def changed(name, value):
    return CLINIC.assign(**{name: [value, *CLINIC[name][1:]]})


@pytest.mark.parametrize(
    ("clinic", "flags", "message"),
    [
        (changed("days", -3), SURVIVAL, "'days' (--time) is negative for 's0'"),
        (changed("days", None), SURVIVAL, "1 sample(s) have no label"),
        (changed("died", None), SURVIVAL, "'died' (--event) is missing for 1 sample(s): 's0'"),
        (CLINIC.assign(died=0), SURVIVAL, "has no events"),
        (CLINIC.assign(died=CLINIC.died + 1), SURVIVAL, "R's coding of 1 and 2"),
        (CLINIC, ("--time", "stage", "--event", "died"), "(--time) must hold numbers"),
        (CLINIC, SURVIVAL[:2], "needs both --time and --event"),
        (CLINIC, (*SURVIVAL, "--target", "stage"), "drop --target"),
        (CLINIC, (*SURVIVAL, "--method", "l1svm"), "survival, but l1svm needs classes"),
        (CLINIC, (*SURVIVAL, "--keep", "TP53"), "--keep names 'TP53', which is no column"),
        (CLINIC, (*SURVIVAL, "--keep", "days"), "gives the target away"),
        (CLINIC, (*SURVIVAL, "--keep", "died"), "gives the target away"),
        (CLINIC.assign(months=CLINIC.days / 30), (*SURVIVAL, "--keep", "months"), "target away"),
        (CLINIC, (*SURVIVAL, *SIGNED, "--adjust-for", "died"), "determined by --adjust-for"),
        (CLINIC, (*SURVIVAL, *SIGNED, "--adjust-for", "days"), "determined by --adjust-for"),
        (CLINIC.assign(site=CLINIC.stage + "a"), ("--target", "stage", "--keep", "site"), "away"),
        (
            CLINIC.assign(code=CLINIC.stage.str.len()),
            ("--target", "stage", "--keep", "code"),
            "gives the target away",
        ),
        (changed("age", ">89"), (*SURVIVAL, *SIGNED, "--adjust-for", "age"), "'>89' for 's0'"),
        (changed("age", ">89"), (*SURVIVAL, "--keep", "age"), "'>89' for 's0'"),
        (
            CLINIC.assign(pair=[f"p{k // 2}" for k in range(48)]),
            (*SURVIVAL, "--keep", "pair"),
            "neither numbers nor a few categories",
        ),
        (CLINIC, (*SURVIVAL, "--adjust-for", "age"), "needs --measure signed_correlation"),
        (CLINIC, (*SURVIVAL, *SIGNED, "--adjust-for", "age,batch"), "repeat --adjust-for"),
        (CLINIC, (*SURVIVAL, *SIGNED, "--method", "jmi"), "--measure applies only to"),
        (
            CLINIC.assign(site=CLINIC.stage.str.lower()),
            ("--target", "stage", *SIGNED, "--adjust-for", "site"),
            "The target is determined by --adjust-for",
        ),
    ],
)
def test_a_fault_is_named(write, capsys, clinic, flags, message):
    assert main(["select", *write(clinic), *flags]) == 2
    assert message in capsys.readouterr().err


def test_samples_without_an_event_may_be_dropped(write, capsys):
    file = write(changed("died", None))
    found = selected(capsys, *file, *SURVIVAL, "--drop-unlabeled", "--method", "jmi")
    assert found == list(GENES.columns[gpufs.JMI(6).fit(X[1:], Y[1:]).order_[:6]])


@pytest.mark.parametrize("name", ["censor", "Censored", "OS_CNSR", "is_alive"])
def test_an_event_that_is_named_for_its_opposite_must_say_which_it_is(write, capsys, name):
    clinic = CLINIC.rename(columns={"died": name})
    flags = "--time", "days", "--event", name, "--method", "jmi"
    assert main(["select", *write(clinic), *flags]) == 2
    assert "may be 1 where the sample is censored" in capsys.readouterr().err
    clinic[name] = np.where(Y["event"], "event", "censored")
    assert selected(capsys, *write(clinic), *flags) == expected(gpufs.JMI(6))


def test_dates_are_a_measurement(write, capsys):
    days = np.argsort(np.argsort(X[:, 0])) // 2
    dates = (pd.Timestamp("2021-01-01") + pd.to_timedelta(days, "D")).strftime("%Y-%m-%d")
    file = write(CLINIC.assign(seen=dates))
    found = selected(capsys, *file, *SURVIVAL, *SIGNED, "--adjust-for", "seen")
    assert found == expected(gpufs.QPFS(6, measure="signed_correlation"), confounders=days)


def test_a_column_that_a_flag_names_is_not_said_to_be_left_out(tmp_path):
    GENES.join(CLINIC.assign(site=CLINIC.stage + "a")).to_csv(file := tmp_path / "all.csv")
    notes = gpufs.io.read(file, target="days").notes

    def left_out(*kept):
        options = Namespace(target="days", time=None, event=None, adjust_for=None, keep=kept)
        return [n for n in prepare.without_named_columns(notes, options) if "Left out" in n]

    assert left_out() == ["Left out 2 column(s) (text): 'stage', 'site'."]
    assert left_out("Stage") == ["Left out 1 column(s) (text): 'site'."]
    assert left_out("stage", "site") == []


def test_a_signature_holds_no_sample_s_date(gpufs_, tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(40, 5)), columns=list("abcde"))
    table["status"] = np.where(table["a"] > 0, "ill", "well")
    table["drawn"] = pd.date_range("2021-03-01", periods=40).astype(str)
    table.to_csv(tmp_path / "study.csv", index=False)
    line = "study study.csv --target status --keep drawn -k 2 --folds 2 --save signature.json"
    assert gpufs_(line).status == 0
    assert "2021-0" not in (tmp_path / "signature.json").read_text("utf-8")
    assert len(gpufs_("predict signature.json study.csv").table) == 40
