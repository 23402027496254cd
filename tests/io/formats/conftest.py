import pytest

from tests.io.formats.small import TEXTS


@pytest.fixture
def folder(tmp_path):
    for name, text in {**TEXTS, "a.cls": "3 2 1\n# v u\n1 0 1\n"}.items():
        (tmp_path / name).write_text(text)
    return tmp_path
