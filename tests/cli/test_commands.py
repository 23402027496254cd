import re

import pytest

import gpufs
from gpufs import backends
from gpufs.cli import demo, main


def test_the_demo_ranks_srbct(backend, capsys, monkeypatch):
    monkeypatch.setattr(demo, "_run_the_papers_protocol", lambda X, y: None)  # slow when emulated
    monkeypatch.setattr(demo, "_run_a_study", lambda *_: None)
    assert main(["demo"]) == 0
    printed = capsys.readouterr().out
    study = gpufs.datasets.load_srbct()
    with gpufs.use_backend("numpy"):
        selector = gpufs.QPFS().fit(study.data[:63], study.target[:63])
    assert re.findall(r"V\d+", printed) == study.feature_names[selector.order_[:20]].tolist()
    assert f"theta        {selector.theta_:.4f}" in printed
    assert f"back end     {backend}" in printed
    assert re.search(r"time +\d.*\ncertificate .*: converged\ntest error +[0-2] of 20", printed)


def test_the_demo_runs_the_papers_protocol_and_a_study(capsys):
    assert main(["demo"]) == 0
    printed = capsys.readouterr().out
    protocol = re.search(r"genes +5 +10 +20 +50 +100\ntest error (.*)\ntime +\d", printed)
    # These are the errors of StandardScaler and LinearSVC(dual=True, tol=1e-8).
    assert protocol[1].split() == ["7.3%", "1.6%", "0.0%", "0.9%", "0.9%"]
    assert re.search(r"predict better than chance.*\ntest error +[0-2] of the 20 other", printed)


def test_info_says_which_back_end_and_why(backend, cupy, capsys):
    assert main(["info"]) == 0
    assert re.search(f"back end +{backend}.*\nwhy +use_backend asks", capsys.readouterr().out)


@pytest.mark.slow_on_cupy
def test_check_passes(backend, capsys):
    assert main(["check"]) == 0
    assert "FAILED" not in capsys.readouterr().out


@pytest.mark.parametrize("fault", [lambda result: result * 1.001, lambda result: 1 / 0])
def test_check_fails_on_a_faulty_back_end(fault, monkeypatch, capsys):
    right = backends.current().information
    monkeypatch.setattr(backends.current(), "information", lambda *args: fault(right(*args)))
    assert main(["check"]) == 1
    assert "FAILED  information, three levels" in capsys.readouterr().out


def test_a_bad_back_end_is_one_line_and_status_2(monkeypatch, capsys):
    monkeypatch.setattr(backends, "_FROM_ENVIRONMENT", "gpu")
    monkeypatch.setattr(backends, "_process_choice", None)
    assert main(["demo"]) == 2
    assert capsys.readouterr().err.startswith("gpufs: error: GPUFS_BACKEND takes")
