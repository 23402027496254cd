"""A file's bytes and lines, within a limit on their size."""

import codecs
import gzip
import io
import zipfile
from pathlib import Path
from typing import Any

MAX_BYTES = 2 * 10**9
_PIECE = 16 << 20


def require_size(n_bytes: int, limit: int) -> None:
    if n_bytes > limit:
        raise ValueError(
            f"it unpacks to more than the limit of {limit / 1e6:,.6g} MB. If that is expected and "
            "the memory is there, raise --max-size."
        )


def read_bytes(path: Path, limit: int) -> bytes:
    """Return the contents, out of any gzip wrapping. The path may be a pipe."""
    require_size(path.stat().st_size, limit)
    with path.open("rb") as file:
        data = _drain(file, limit)
    if data.startswith(b"\x1f\x8b"):
        with gzip.open(io.BytesIO(data)) as unpacked:
            data = _drain(unpacked, limit)
    if data.startswith(b"PK\x03\x04"):
        require_size(
            sum(each.file_size for each in zipfile.ZipFile(io.BytesIO(data)).filelist), limit
        )
    return data


def _drain(file: Any, limit: int) -> bytes:
    gathered = io.BytesIO()
    while gathered.write(file.read(_PIECE)):
        require_size(gathered.tell(), limit)
    return gathered.getvalue()


def decode_lines(data: bytes) -> list[str]:
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    if not is_utf16 and b"\0" in data:
        raise ValueError(
            "it is neither text nor a format that gpufs reads. Save it as CSV or .xlsx. "
            "(A pickle is never read, since it can run code.)"
        )
    try:
        text = data.decode("utf-16" if is_utf16 else "utf-8-sig")
    except UnicodeDecodeError:
        text = data.decode("utf-16" if is_utf16 else "cp1252")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text.split("\n")
