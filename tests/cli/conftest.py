import io
import json
from dataclasses import dataclass

import pandas as pd
import pytest

from gpufs.cli import main


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def table(self):
        assert self.status == 0, self.err
        return pd.read_csv(io.StringIO(self.out))


@pytest.fixture
def gpufs_(tmp_path, monkeypatch, capsys):
    """Run a command line, whose words hold no spaces, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(line, *more):
        return Outcome(main([*line.split(), *map(str, more)]), *capsys.readouterr())

    return run


@pytest.fixture
def figures(gpufs_, tmp_path):
    """Run a command line, and return its JSON."""

    def run(line, *more):
        outcome = gpufs_(line, *more, "-o", "figures.json")
        assert outcome.status == 0, outcome.err
        text = (tmp_path / "figures.json").read_text("utf-8")
        return json.loads(text, parse_constant=pytest.fail)

    return run
