"""The first release, taken from git, so that it can run beside the present code."""

import io
import subprocess
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

COMMIT = "15e4319"
PRESENT = Path(__file__).parents[1]


@contextmanager
def first_release() -> Iterator[Path]:
    """Yield a folder in which `python -m gpufs` and `import gpufs` find that release."""
    archive = subprocess.run(["git", "archive", COMMIT], cwd=PRESENT, capture_output=True)
    if archive.returncode:
        raise SystemExit(f"This part needs a git clone that has commit {COMMIT}.")
    with TemporaryDirectory() as folder, tarfile.open(fileobj=io.BytesIO(archive.stdout)) as tar:
        tar.extractall(folder, filter="data")
        yield Path(folder)
