import doctest
import inspect
import pkgutil
import re
import shlex
import warnings
from pathlib import Path

import pytest
from matplotlib import pyplot

import gpufs
from gpufs import backends
from gpufs.cli import main

ROOT = Path(__file__).parents[1]
LAYERS = ["gpufs.layers.QPFSLayer", "gpufs.layers.L1SVMLayer"]
TUTORIAL = ROOT / "docs" / "tutorial.md"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def needs_torch(example):
    return "import torch" in example


def run(blocks, page):
    names = {}
    for block in blocks:
        exec(compile(block, page.name, "exec"), names)


@pytest.mark.filterwarnings("ignore:gpufs is not using cupy")
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if examples(page) and page != TUTORIAL],
    ids=lambda page: page.name,
)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(backends, "_process_choice", None)
    run([each for each in examples(page) if not needs_torch(each)], page)


def test_the_examples_that_need_torch_run():
    pytest.importorskip("cvxpylayers.torch")
    found = [(each, page) for page in PAGES for each in examples(page) if needs_torch(each)]
    assert found
    for example, page in found:
        run([example], page)


def test_the_tutorial_runs_and_prints_what_it_shows(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"^```(\w+)\n(.*?)^```", TUTORIAL.read_text("utf-8"), re.DOTALL | re.M)
    names = {}
    for language, text in blocks:
        if language == "python":
            exec(compile(text, TUTORIAL.name, "exec"), names)
        elif language == "sh":
            assert main(shlex.split(text)[1:]) == 0
        else:
            assert " ".join(text.split()) in " ".join("".join(capsys.readouterr()).split())
    assert {language for language, _ in blocks} == {"python", "sh", "text"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_readme_links_to_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in readme] == []


def test_the_files_that_the_development_page_names_exist():
    text = (ROOT / "docs" / "development.md").read_text("utf-8")
    paths = re.findall(r"`(\w+/[\w/.]*)`", text)
    assert paths
    assert [p for p in paths if not ((ROOT / p).exists() or (ROOT / "gpufs" / p).exists())] == []


def test_the_reference_lists_every_public_name():
    reference = (ROOT / "docs" / "api.md").read_text("utf-8")
    assert [name for name in gpufs.__all__ if not re.search(rf"\b{name}\b", reference)] == []


def public_items():
    modules = [gpufs, gpufs.datasets, gpufs.plot, gpufs.tl]
    found = {f"{m.__name__}.{name}": getattr(m, name) for m in modules for name in m.__all__}
    return [name for name, item in found.items() if callable(item)]


@pytest.mark.parametrize("name", [*public_items(), "gpufs.io.read", "gpufs.io.Dataset", *LAYERS])
def test_each_public_docstring_has_an_example_that_runs(name, tmp_path, monkeypatch):
    if name in LAYERS:
        pytest.importorskip("cvxpylayers.torch")
    if name.startswith("gpufs.tl."):
        pytest.importorskip("anndata")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(backends, "_process_choice", None)
    text = inspect.getdoc(pkgutil.resolve_name(name))
    example = doctest.DocTestParser().get_doctest(text, {}, name, None, None)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "gpufs is not using cupy")
        outcome = doctest.DocTestRunner().run(example)
    pyplot.close("all")
    assert outcome.attempted > 0
    assert outcome.failed == 0
