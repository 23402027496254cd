"""What each release promised: programs written for it run, and its pickles open."""

import copy
import dataclasses
import inspect
import json
import pickle
import pkgutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import gpufs
from tests.release import record

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/signatures.json"))
X, Y = record.study()
# They count a solver's work or name it, and are no part of its answer.
EFFORT = {"n_iter", "n_iter_", "used_simplex", "used_simplex_"}
# What the changelog says that a new fit answers differently. A stored one keeps its answer.
CORRECTED = {("0.1.0", "L1SVC-entry"): {"order_", "ranking_"}}
# Keys of the commands' JSON: those that hold sentences or versions, and those since corrected.
PROSE = {"notes", "warnings", "headline", "reason", "versions", "gpufs"}
CORRECTED_FIGURES = {"low", "high", "abundant_genes"}

every_release = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


def wherever_stored(names, suffix=".pickle"):
    """Run a test on each of `names`, in each release that has it."""
    cases = [
        pytest.param(release, name, id=f"{release.name}-{name}")
        for release in RELEASES
        for name in names
        if (release / f"{name}{suffix}").exists()
    ]
    return pytest.mark.parametrize(("release", "name"), cases)


def load(release, name):
    return pickle.loads((release / f"{name}.pickle").read_bytes())


def assert_same(found, expected):
    """What is found may have more keys."""
    if isinstance(expected, dict):
        for name, value in expected.items():
            assert_same(found[name], value)
    elif isinstance(expected, tuple | list):
        for ours, theirs in zip(found, expected, strict=True):
            assert_same(ours, theirs)
    elif np.asarray(expected).dtype.kind == "f":
        assert_allclose(found, expected, rtol=1e-6, atol=1e-7)
    else:
        assert_array_equal(found, expected)


def without_effort(answers):
    return {name: value for name, value in answers.items() if name not in EFFORT}


@every_release
@pytest.mark.parametrize("needs_torch", [False, True])
def test_every_call_that_it_accepted_is_still_accepted(release, needs_torch):
    if needs_torch:
        pytest.importorskip("torch")
    for name, promised in json.loads((release / "signatures.json").read_text("utf-8")).items():
        if name.startswith("gpufs.layers") != needs_torch:
            continue
        now = record.parameters(pkgutil.resolve_name(name.replace(".", ":", 1)))
        by_position = [each for each in promised if each[1] == "POSITIONAL_OR_KEYWORD"]
        assert now[: len(by_position)] == by_position, name
        assert [each for each in promised if each not in now] == [], name
        added = [each for each in now if each not in promised]
        assert all(default is not None or "VAR" in kind for _, kind, default in added), name


@every_release
def test_every_flag_keeps_its_default_and_its_choices(release):
    now = record.flags()
    for command, flags in json.loads((release / "flags.json").read_text("utf-8")).items():
        for flag, promised in flags.items():
            assert now[command][flag]["default"] == promised["default"], flag
            assert set(now[command][flag]["choices"]) >= set(promised["choices"]), flag


@wherever_stored(record.SELECTORS)
def test_a_stored_selector_prints_answers_clones_and_refits(release, name):
    selector, printed, answers = load(release, name)
    assert repr(selector) == printed
    assert_same(record.selector_answers(selector, X), answers)
    assert_same(record.selector_answers(pickle.loads(pickle.dumps(selector)), X), answers)
    corrected = CORRECTED.get((release.name, name), set())
    expected = {
        key: value for key, value in without_effort(answers).items() if key not in corrected
    }
    for again in (clone(selector), selector):
        assert_same(record.selector_answers(again.fit(X, Y), X), expected)


@wherever_stored(record.RESULTS)
def test_a_stored_result_is_whole_and_equals_a_new_one(release, name):
    result, _, answers = load(release, name)
    assert repr(result).startswith(f"{name}(")
    assert_same(record.result_answers(copy.deepcopy(result)), answers)
    new = record.result_answers(record.RESULTS[name](X, Y))
    if "dual" in answers:  # where w = 0 many duals prove the same bound
        new["dual"], answers["dual"] = new["dual"].sum(axis=3), answers["dual"].sum(axis=3)
    assert_same(new, without_effort(answers))


@wherever_stored(record.LAYERS)
def test_a_stored_layer_prints_and_answers(release, name):
    pytest.importorskip("cvxpylayers.torch")
    layer, printed, answers = load(release, name)
    assert repr(layer) == printed
    assert_same(record.layer_answers(copy.deepcopy(layer), X, Y), answers)


@every_release
def test_a_stored_layer_keeps_its_tolerance(release):
    pytest.importorskip("torch")
    assert load(release, "QPFSLayer")[0].tol == 1e-8


@wherever_stored([*record.SELECTORS, *record.RESULTS, *record.LAYERS])
def test_an_option_that_a_pickle_lacks_takes_its_default(release, name):
    """An option that is added later is one that the stored state lacks."""
    if name in record.LAYERS:
        pytest.importorskip("torch")
    item = load(release, name)[0]
    state = item.__getstate__()
    assert state["_gpufs_version"] == gpufs.__version__
    options = inspect.signature(type(item)).parameters
    defaults = {k: p.default for k, p in options.items() if k in state and p.default is not p.empty}
    if dataclasses.is_dataclass(item):
        made = (f for f in dataclasses.fields(item) if f.default_factory is not dataclasses.MISSING)
        defaults |= {field.name: field.default_factory() for field in made}
    older = object.__new__(type(item))
    older.__setstate__({key: value for key, value in state.items() if key not in defaults})
    assert {key: vars(older)[key] for key in defaults} == defaults


@every_release
def test_a_pickle_from_a_later_version_warns(release, monkeypatch):
    selector = load(release, "QPFS")[0]
    with monkeypatch.context() as later:
        later.setattr(gpufs, "__version__", "99.0.0")
        stored = pickle.dumps(selector)
    with pytest.warns(UserWarning, match="stored by gpufs 99.0.0"):
        pickle.loads(stored)


@wherever_stored(["CountTransformer"])
def test_a_stored_transformer_answers(release, name):
    transformer, printed, logs = load(release, name)
    assert repr(transformer) == printed
    assert_same(transformer.transform(record.clinical_study()[0]), logs)


@wherever_stored(record.SIGNATURES)
def test_a_stored_signature_answers_as_its_file_and_a_new_fit_do(release, name, tmp_path):
    counts, clinic = record.clinical_study()
    y = record.labels(clinic, record.SIGNATURES[name][1])
    signature, printed, answers = load(release, name)
    assert repr(signature) == printed
    signature.save(tmp_path / "again.json")
    for each in (
        signature,
        gpufs.load_signature(release / f"{name}.json"),
        gpufs.load_signature(tmp_path / "again.json"),
        clone(signature).fit(counts, y),
    ):
        assert_same(record.signature_answers(each, counts), answers)


def assert_same_figures(found, expected, key=None):
    """Every key stays, with its value, unless that is prose or the changelog corrects it."""
    if key in PROSE | CORRECTED_FIGURES:
        assert type(found) is type(expected), key
    elif isinstance(expected, dict):
        if key == "nested_error":  # whose standard error allows for the rows that folds share
            assert 1.2 < found["standard_error"] / expected["standard_error"] < 1.7
            found = found | {"standard_error": expected["standard_error"]}
        if key == "categories" and "drawn" in expected:  # which listed every sample's date
            expected = expected | {"drawn": []}
        for name, value in expected.items():
            assert_same_figures(found[name], value, name)
    elif isinstance(expected, list):
        for ours, theirs in zip(found, expected, strict=True):
            assert_same_figures(ours, theirs, key)
    elif isinstance(expected, float):
        assert found == pytest.approx(expected, rel=1e-6, abs=1e-9), key
    else:
        assert found == expected, key


@pytest.mark.filterwarnings("default")
@wherever_stored(record.SWEEPS, ".json")
def test_the_commands_write_what_they_wrote(release, name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    stored = json.loads((release / f"{name}.json").read_text("utf-8"))
    assert_same_figures(record.sweep_figures(name), stored["sweep"])
    saved = Path("saved.json")
    assert_same_figures(json.loads(saved.read_text("utf-8")), stored["signature"])
    if "predict" in stored:
        saved.write_text(json.dumps(stored["signature"]), "utf-8")
        found = record.run_on_files(["predict", "saved.json"], record.SWEEPS[name][1])
        assert_same_figures(found, stored["predict"])
