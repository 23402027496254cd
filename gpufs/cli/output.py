"""The tables and files that the commands write. A file is written whole or left as it was."""

import json
import os
import re
import shlex
import sys
from argparse import Namespace
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from gpufs._utils.names import printable
from gpufs._utils.saving import provenance, write_atomically
from gpufs.cli.messages import say

Rows = Sequence[Mapping[str, Any]]

_FORMULA = re.compile(r"\s*[=+\-@]")
_MAY_SPLIT = re.compile(r'[",;\t\r\n]|\s[=+@]')
_MOST_LISTED = 3
_UNWRITABLE = {".xlsx", ".xls", ".parquet", ".gz", ".npz", ".h5ad"}


def check_destinations(outputs: Sequence[Path | None], inputs: Sequence[Path | None]) -> None:
    """Refuse outputs that cannot or must not be written, before any work is done."""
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


def write_table(rows: Rows, path: Path | None, as_json: Any) -> None:
    """Write rows to `path` as CSV or TSV, or write `as_json` if its suffix is .json.

    Without a path they go to standard output: aligned on a terminal, and otherwise as CSV.
    """
    suffix = path.suffix.lower() if path else None
    if suffix == ".json":
        text = json.dumps(as_json, indent=2, ensure_ascii=False) + "\n"
    elif path is None and sys.stdout.isatty():
        text = _aligned(rows)
    else:
        text = _delimited(rows, "\t" if suffix == ".tsv" else ",")
    if path:
        write(path, text)
    else:
        encoding = sys.stdout.encoding or "utf-8"
        sys.stdout.write(text.encode(encoding, "backslashreplace").decode(encoding))


def write(path: Path, text: str) -> None:
    write_atomically(path, text)
    say(f"Wrote {path}.")


def _delimited(rows: Rows, separator: str) -> str:
    lines = [list(rows[0]), *(row.values() for row in rows)]
    return "".join(separator.join(_quoted(_cell(value)) for value in line) + "\n" for line in lines)


def _cell(value: Any) -> str:
    """Return a value as text for a CSV or TSV file."""
    if value is None:
        return ""
    if isinstance(value, list):
        return " | ".join(map(_cell, value))
    if isinstance(value, str) and _FORMULA.match(value):
        return f"'{value}"  # the apostrophe tells a spreadsheet that this is text
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def _quoted(cell: str) -> str:
    """Quote a cell that holds any spreadsheet's separator. The csv module checks for only one."""
    return '"' + cell.replace('"', '""') + '"' if _MAY_SPLIT.search(cell) else cell


def _aligned(rows: Rows) -> str:
    columns = []
    for name in rows[0]:
        cells = [printable(name), *(_shown(row[name]) for row in rows)]
        is_text = any(isinstance(row[name], str | list) for row in rows)
        justify = str.ljust if is_text else str.rjust
        width = max(map(len, cells))
        columns.append([justify(cell, width) for cell in cells])
    return "".join("  ".join(line).rstrip() + "\n" for line in zip(*columns, strict=True))


def _shown(value: Any) -> str:
    """Return a cell as a terminal shows it."""
    if isinstance(value, list):
        listed = ", ".join(map(_shown, value[:_MOST_LISTED]))
        n_more = len(value) - _MOST_LISTED
        return f"{listed} and {n_more} more" if n_more > 0 else listed
    if isinstance(value, bool) or value is None:
        return "yes" if value else ""
    return f"{value:.4f}" if isinstance(value, float) else printable(str(value))


def record_of_run(options: Namespace) -> dict[str, Any]:
    """Return the entries that end a summary: the warnings, and how the command was run."""
    given = {
        name: str(value) if isinstance(value, Path) else value
        for name, value in vars(options).items()
        if name not in ("command", "arguments", "warnings") and value not in (None, [])
    }
    made_by = provenance(given, options.file.name, shlex.join(["gpufs", *options.arguments]))
    return {"warnings": options.warnings.given, "provenance": made_by}
