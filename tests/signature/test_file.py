"""The signature file. format_1.json must read the same in every later release."""

import copy
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline

from gpufs import L1SVC, MRMR, CountTransformer, Signature, load_signature
from gpufs.signature import file
from tests import problems

FORMAT_1 = Path(__file__).with_name("format_1.json")
CONTENTS = json.loads(FORMAT_1.read_bytes())
COHORT = pd.DataFrame({"age": [40, 50, 70, np.nan], "id": list("abcd"), "gene B": [31, 1, 7, 15]})

X, Y = problems.study(0)
FRAME = pd.DataFrame(X).add_prefix("gène ")


def load(tmp_path, contents):
    path = tmp_path / "model.json"
    path.write_bytes(contents if isinstance(contents, bytes) else json.dumps(contents).encode())
    return load_signature(path)


def test_a_file_of_format_1_gives_the_decisions_of_its_numbers():
    signature = load_signature(FORMAT_1)
    # log₂(1 + gene B) is 5, 1, 3 and 4, which standardise to 1, −1, 0 and ½.
    # The ages standardise to −1, 0 and 2, and the missing one to 0.
    expected = [
        [0.5 + 1 + 0.5, -0.25 - 1, 0.25 - 2],
        [0.5 - 1, -0.25 + 1, -0.25],
        [0.5 - 1, -0.25, 4],
        [0.5 + 0.5, -0.25 - 0.5, 0.125],
    ]
    assert_allclose(signature.decision_function(COHORT), expected, atol=1e-12)
    assert signature.predict(COHORT).tolist() == ["high", "low", "médium", "high"]
    assert signature.features_.tolist() == ["gene B", "age"]


def test_a_loaded_file_is_saved_as_it_was(tmp_path):
    load_signature(FORMAT_1).save(tmp_path / "again.json")
    assert json.loads((tmp_path / "again.json").read_bytes()) == CONTENTS


def test_a_samples_depth_leaves_out_what_is_no_count(tmp_path):
    signature = load(tmp_path, CONTENTS | {"transform": "logcpm"})
    cohort = pd.DataFrame([[50, 62, 0, 999_938, 1e6]], columns=["age", "gene B", *"cde"])
    assert_allclose(signature.decision_function(cohort), [[1.5, -1.25, 0.25]])


STUDIES = {
    "three classes": (MRMR(4), FRAME, np.array(["a", "β", "c"])[Y]),
    "booleans": (MRMR(4), FRAME, Y == 0),
    "numbered classes without names": (MRMR(4), X, 10 * Y),
    "a measurement": (MRMR(4), FRAME, X[:, 0] + X[:, 1]),
    "survival": (MRMR(4), *problems.survival(0)),
    "the discriminant": (L1SVC(0.2), FRAME, Y),
    "counts": (make_pipeline(CountTransformer(), MRMR(4)), np.exp(FRAME).round(), Y),
}


@pytest.mark.parametrize(("selector", "X", "y"), STUDIES.values(), ids=STUDIES)
def test_saved_and_loaded_it_gives_the_same_values(tmp_path, selector, X, y):
    signature = Signature(selector).fit(X, y)
    signature.save(tmp_path / "model.json")
    loaded = load_signature(str(tmp_path / "model.json"))
    assert_allclose(loaded.decision_function(X), signature.decision_function(X), atol=1e-14)
    assert loaded.predict(X).dtype == signature.predict(X).dtype
    assert_array_equal(loaded.predict(X), signature.predict(X))
    assert_array_equal(loaded.features_, signature.features_)


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (CONTENTS | {"format_version": 3}, r"format version 3, which is newer.*Upgrade gpufs"),
        (CONTENTS | {"format_version": 0}, "damaged: 'format_version' must be one of"),
        (CONTENTS | {"transform": "sqrt"}, "damaged: 'transform' must be one of"),
        (CONTENTS | {"intercepts": [0.5]}, "damaged: 'intercepts' must list 3 number"),
        (CONTENTS | {"intercepts": [0, 0, np.nan]}, "damaged: 'intercepts' must hold finite"),
        (CONTENTS | {"classes": ["a", "a", "b"]}, "damaged: 'classes' must list"),
        (CONTENTS | {"classes": [0, 1, np.nan]}, "damaged: 'classes' must list"),
        (CONTENTS | {"features": CONTENTS["features"] * 2}, "names that differ"),
        (CONTENTS | {"has_names": False}, "each name must be the position of a column"),
        (CONTENTS | {"n_columns": 10**400}, "damaged: 'n_columns' must be from"),
        ({"weights": [1]}, "model.json is no signature file"),
        ([CONTENTS], "model.json is no signature file"),
        (b"", "model.json is damaged, or is no signature file"),
        (b"\x80\x04\x95 a pickle", "not valid JSON"),
        (b"[" * 100_000, "not valid JSON"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_or_newer_file_is_explained(tmp_path, contents, message):
    with pytest.raises(ValueError, match=message):
        load(tmp_path, contents)


def test_a_file_that_is_far_too_large_is_not_read(monkeypatch):
    monkeypatch.setattr(file, "MOST_BYTES", 100)
    with pytest.raises(ValueError, match="no signature file: it has over 100 bytes"):
        load_signature(FORMAT_1)


def test_every_truncation_is_refused():
    data = FORMAT_1.read_bytes().rstrip()
    for length in range(len(data)):
        with pytest.raises(ValueError, match=r"cut\.json is damaged"):
            file.from_json(data[:length], "cut.json")


def places(part, path=()):
    """Yield the path of keys to every entry, but for those within the provenance."""
    for key, value in part.items() if isinstance(part, dict) else enumerate(part):
        yield (*path, key)
        if isinstance(value, dict | list) and key != "provenance":
            yield from places(value, (*path, key))


def mutated(path, *replacement):
    """Replace an entry of the file, or with no replacement delete it."""
    contents = part = copy.deepcopy(CONTENTS)
    for key in path[:-1]:
        part = part[key]
    if replacement:
        (part[path[-1]],) = replacement
    else:
        del part[path[-1]]
    return contents


def test_every_missing_key_is_refused(tmp_path):
    for path in places(CONTENTS):
        if isinstance(path[-1], str):
            with pytest.raises(ValueError, match=f"'{path[-1]}' is missing|is no signature file"):
                load(tmp_path, mutated(path))


@pytest.mark.filterwarnings("ignore:The values are on another scale")
@pytest.mark.parametrize(
    "value",
    [None, True, -1, 0, 2.5, 10**400, np.inf, "x", [], [[1]], {}],
    ids=lambda value: repr(value)[:9],
)
def test_any_entry_of_any_type_is_refused_or_gives_finite_decisions(tmp_path, value):
    refusals = []
    for path in places(CONTENTS):
        try:
            signature = load(tmp_path, mutated(path, value))
        except ValueError as error:
            refusals.append(str(error))
        else:
            assert np.isfinite(signature.decision_function(COHORT.assign(x=1))).all(), path
    assert refusals
    assert all("model.json" in message for message in refusals)
