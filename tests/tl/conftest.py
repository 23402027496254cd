import pytest

from tests.tl import cells


@pytest.fixture
def adata():
    return cells.annotated(*cells.synthetic())
