"""The checks that labels, groups, confounders, kept variables and events share."""

import numpy as np
import pandas as pd
import pytest

import gpufs
from gpufs.cli import main
from gpufs.inputs.target_checks import parse_events

pytestmark = pytest.mark.filterwarnings("default::UserWarning")  # which the command prints

N = 24
Y = np.arange(N) % 2
X = pd.DataFrame(np.random.default_rng(5).normal(size=(N, 4)), columns=list("abcd"))
X["a"] += 2 * Y
SITE = np.repeat(["Oslo", "oslo", "Lyon"], 8)
SIGNED = "--measure signed_correlation"


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Run a line with a label file of these columns, and return its status and messages."""
    monkeypatch.chdir(tmp_path)
    ids = pd.Index([f"s{i}" for i in range(N)], name="sample")
    X.set_index(ids).to_csv("genes.csv")

    def run(line, columns):
        pd.DataFrame({"y": Y} | columns, ids).to_csv("clinic.csv")
        return main([*line.split(), "--labels", "clinic.csv"]), capsys.readouterr().err

    return run


def signed(**options):
    return gpufs.QPFS(3, measure="signed_correlation", **options)


@pytest.mark.parametrize(
    ("happened", "censored"),
    [
        ("0:Dead", "1:Alive"),
        ("1:DECEASED", "0:LIVING"),
        ("Recurred/Progressed", "DiseaseFree"),
        ("1:DEAD WITH TUMOR", "0:ALIVE OR DEAD TUMOR FREE"),
        ("Relapse", "relapse-free"),
    ],
)
def test_the_word_decides_an_event(happened, censored):
    values = np.array([happened, censored, censored], object)
    assert parse_events(values, "status").tolist() == [True, False, False]


def test_the_number_stands_in_for_an_unknown_word_unless_another_contradicts_it():
    with pytest.warns(UserWarning, match="'1:Graft lost'. Check that 1 means"):
        events = parse_events(np.array(["1:Graft lost", "0:Alive"], object), "status")
    assert events.tolist() == [True, False]
    with pytest.raises(ValueError, match="'0:Graft lost'"):
        parse_events(np.array(["0:Graft lost", "1:Alive"], object), "status")


@pytest.mark.parametrize(
    "name", ["censored", "alive", "disease_free", "EventFree", "event_free_5y", "no_relapse"]
)
def test_a_flag_that_is_named_for_no_event_is_questioned_in_both_interfaces(command, name):
    days = np.arange(1.0, N + 1)
    status, said = command(f"select genes.csv --time days --event {name}", {"days": days, name: Y})
    assert status == 2
    assert "may be 1 where the sample is censored" in said
    with pytest.warns(UserWarning, match=f"field '{name}' of y may be true where"):
        signed().fit(X, np.rec.fromarrays([Y == 1, days], names=[name, "time"]))


def test_a_status_of_disease_free_survival_is_an_event():
    assert parse_events(np.array([1, 0]), "disease_free_status").tolist() == [True, False]


def test_dropping_all_the_censored_gets_a_warning(command):
    line = "select genes.csv --time days --event vital --drop-unlabeled"
    vital = np.where(Y, "Dead", "Alive")
    days = np.arange(1.0, N + 1)
    _, said = command(line, {"days": np.where(Y, days, np.nan), "vital": vital})
    assert "warning: Few or none of the samples that have 'days' (--time) are censored" in said
    assert "warning" not in command(line, {"days": days, "vital": vital})[1]


@pytest.mark.parametrize("flags", [f"{SIGNED} --adjust-for site", "--keep site"])
def test_the_command_warns_of_categories_that_look_alike(command, flags):
    _, said = command(f"select genes.csv --target y -k 3 {flags}", {"site": SITE})
    assert "'site' look alike, but count as different categories: 'Oslo', 'oslo'." in said


def test_groups_that_look_alike_get_one_warning(command):
    cages = np.repeat(["c1", "C1", "c2", "c 2", "c3", "c4"], 4)
    _, said = command("sweep genes.csv --target y -k 2 --folds 3 --groups cage", {"cage": cages})
    assert said.count("look alike") == 1
    assert "different groups: 'C1', 'c1', 'c 2', 'c2'." in said


@pytest.mark.parametrize(
    "call",
    [
        lambda: signed().fit(X, SITE),
        lambda: signed().fit(X, Y, confounders=SITE),
        lambda: gpufs.evaluate(signed(), X, Y, groups=SITE, cv=3),
        lambda: gpufs.Signature(signed(keep=["site"])).fit(X.assign(site=SITE), Y),
    ],
)
def test_python_warns_of_words_that_look_alike(call):
    with pytest.warns(UserWarning, match="look alike.*: 'Oslo', 'oslo'"):
        call()


@pytest.mark.parametrize("spelling", ["%m/%d/%Y", "%d.%m.%y", "%Y/%m/%d", "%d-%b-%Y", "%B %d, %Y"])
def test_other_dates_get_a_request_for_iso_ones(command, spelling):
    dates = pd.date_range("2022-01-03", periods=N, freq="5D").strftime(spelling).to_numpy()
    line = f"select genes.csv --target y {SIGNED} --adjust-for seen"
    status, said = command(line, {"seen": dates})
    assert status == 2
    assert "ISO dates" in said
    assert "warning: 'seen' holds dates" in command(line, {"seen": np.repeat(dates[:12], 2)})[1]
    assert "warning" not in command(line, {"seen": np.repeat(dates[:3], 8)})[1]  # three batches
    with pytest.raises(ValueError, match="ISO dates"):
        signed().fit(X, Y, confounders=dates)


def test_the_gaps_in_a_kept_variable_are_counted(command):
    age = 40.0 + np.arange(N) % 7
    age[[2, 9]] = np.nan
    gaps = "'age' is missing for 2 of 24 samples"
    line = "sweep genes.csv --target y -k 2 --folds 3 --keep age --save s.json"
    assert gaps in command(line, {"age": age})[1]
    assert gaps in command("predict s.json genes.csv --target y", {"age": age})[1]
    with pytest.warns(UserWarning, match=gaps):
        gpufs.Signature(signed(keep=["age"])).fit(X.assign(age=age), Y)


@pytest.mark.parametrize("name", ["_PATIENT", "Patient Identifier", "patient:ch1", "donor id:ch1"])
def test_a_patient_who_recurs_gets_a_warning(command, name):
    patients = [f"p{i // 2}" for i in range(N)]
    _, said = command("sweep genes.csv --target y -k 2 --folds 3", {name: patients})
    assert f"--groups {name!r} keeps them in one fold" in said
