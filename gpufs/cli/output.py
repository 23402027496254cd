"""Tables and files. Names stay text, and a file is either written whole or left as it was."""

import csv
import io
import json
import os
import re
import shutil
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from secrets import token_hex
from typing import Any

Rows = Sequence[Mapping[str, Any]]

_FORMULA = re.compile(r"\s*[=+\-@]")
_UNWRITABLE = {".xlsx", ".xls", ".parquet", ".gz", ".npz", ".h5ad"}


def say(text: str) -> None:
    print(_printable(text), file=sys.stderr, flush=True)


def check_destinations(outputs: Sequence[Path | None], inputs: Sequence[Path | None]) -> None:
    """Refuse before any work is done."""
    taken = [path for path in inputs if path]
    for path in filter(None, outputs):
        if any(_same(path, other) for other in taken):
            raise ValueError(f"{path} is an input or another output, and will not be overwritten.")
        if path.suffix.lower() in _UNWRITABLE:
            raise ValueError(
                f"gpufs does not write {path.suffix} files. Name a .csv, .tsv or .json file."
            )
        folder = path.resolve().parent
        if path.is_dir() or not folder.is_dir():
            raise ValueError(f"{path} must name a file in a folder that exists.")
        if not os.access(path if path.exists() else folder, os.W_OK):
            raise ValueError(f"{path} cannot be written: permission denied.")
        taken.append(path)


def _same(one: Path, other: Path) -> bool:
    return one.resolve() == other.resolve() or (
        one.exists() and other.exists() and one.samefile(other)
    )


def deliver(rows: Rows, path: Path | None, as_json: Any) -> None:
    """Write to `path` as its suffix says; without one, a table on a terminal and otherwise CSV."""
    suffix = path.suffix.lower() if path else None
    if suffix == ".json":
        text = json.dumps(as_json, indent=2, ensure_ascii=False) + "\n"
    elif path is None and sys.stdout.isatty():
        text = _aligned(rows)
    else:
        text = _delimited(rows, "\t" if suffix == ".tsv" else ",")
    if path:
        write_atomically(path, text)
    else:
        encoding = sys.stdout.encoding or "utf-8"
        sys.stdout.write(text.encode(encoding, "backslashreplace").decode(encoding))


def write_atomically(path: Path, text: str) -> None:
    data = text.encode(errors="backslashreplace")
    if path.exists() and not path.is_file():  # a pipe or a device cannot be replaced
        path.write_bytes(data)
        return
    final = path.resolve()
    partial = final.with_name(f".gpufs-{token_hex(8)}.partial")
    try:
        with partial.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if final.exists():
            shutil.copymode(final, partial)
        partial.replace(final)
    finally:
        partial.unlink(missing_ok=True)
    say(f"Wrote {path}.")


def _delimited(rows: Rows, separator: str) -> str:
    def cell(value: Any) -> Any:
        if isinstance(value, list):
            return " | ".join(map(cell, value))
        if isinstance(value, str):  # a leading apostrophe tells a spreadsheet that this is text
            return f"'{value}" if _FORMULA.match(value) else value
        return f"{value:.10g}" if isinstance(value, float) else value

    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator="\n")
    writer.writerows([rows[0], *(map(cell, row.values()) for row in rows)])
    return text.getvalue()


def _aligned(rows: Rows) -> str:
    def cell(value: Any) -> str:
        if isinstance(value, list):
            return ", ".join(map(cell, value[:3])) + f" and {len(value) - 3} more" * (
                len(value) > 3
            )
        if isinstance(value, bool) or value is None:
            return "yes" if value else ""
        return f"{value:.4f}" if isinstance(value, float) else _printable(str(value))

    columns = []
    for name, first in rows[0].items():
        cells = [name, *(cell(row[name]) for row in rows)]
        justify, width = (
            str.ljust if isinstance(first, str | list) else str.rjust,
            max(map(len, cells)),
        )
        columns.append([justify(text, width) for text in cells])
    return "".join("  ".join(line).rstrip() + "\n" for line in zip(*columns, strict=True))


def _printable(text: str) -> str:
    """A file's names must not be able to command the terminal."""
    return "".join(c if c.isprintable() else " " for c in text)
