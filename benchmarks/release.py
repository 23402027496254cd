"""Earlier releases, taken from git, so that they can run beside the present code."""

import io
import subprocess
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

FIRST, VERSION_0_2 = "15e4319", "5ef8a93"
PRESENT = Path(__file__).parents[1]


@contextmanager
def checked_out(commit: str) -> Iterator[Path]:
    """Yield a folder in which `python -m gpufs` and `import gpufs` find that release."""
    archive = subprocess.run(["git", "archive", commit], cwd=PRESENT, capture_output=True)
    if archive.returncode:
        raise SystemExit(f"This part needs a git clone that has commit {commit}.")
    with TemporaryDirectory() as folder, tarfile.open(fileobj=io.BytesIO(archive.stdout)) as tar:
        tar.extractall(folder, filter="data")
        yield Path(folder)
