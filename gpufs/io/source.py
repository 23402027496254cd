"""A file's bytes and its lines of text, read within a limit on their size."""

import codecs
import gzip
import io
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any, Self, cast

import charset_normalizer

from gpufs._utils.errors import Note, Option, OptionError, parts_of
from gpufs._utils.memory import parse_size

DEFAULT_MAX_BYTES = 2 * 10**9
BYTES_PER_NUMBER = 8
BYTES_PER_STRING = 64  # a short Python string, and the pointer to it

_UNICODE = ["ascii", "utf_8", "utf_16"]
_WESTERN = ["cp1252", "latin_1"]  # the second takes any byte, so that a stray one loses nothing
_PRECEDENCE = {**dict.fromkeys(_UNICODE, 0), "latin_1": 2}  # any other encoding ranks 1
_BYTES_AT_ONCE = 1 << 20
_HEAD_BYTES = 16
_GZIP = b"\x1f\x8b"
_ENCODING = Option("encoding")


@dataclass(frozen=True)
class SizeLimit:
    """The limit on what a file may become in memory, checked before that memory is taken."""

    max_bytes: int

    @classmethod
    def parse(cls, max_size: int | str) -> Self:
        """Return the limit that the option gives, as bytes or as text such as "8 GB"."""
        return cls(parse_size("max_size", max_size))

    def check(self, n_bytes: int) -> None:
        if n_bytes > self.max_bytes:
            problem = (
                f"it unpacks to at least {n_bytes / 1e6:,.6g} MB, more than the limit of "
                f"{self.max_bytes / 1e6:,.6g} MB. If that is expected and the memory is there,"
            )
            raise OptionError(f"{problem} raise ", Option("max_size"), ".")

    def check_strings(self, n_cells: int) -> None:
        """Check the size of cells that will each become a Python string."""
        self.check(BYTES_PER_STRING * int(n_cells))

    def check_matrix(
        self,
        n_rows: int,
        n_columns: int,
        n_values: int = 0,
        bytes_per_value: int = BYTES_PER_NUMBER,
    ) -> None:
        """Check the size of the stored values, and of a name for each row and each column."""
        n_names = int(n_rows) + int(n_columns)
        self.check(BYTES_PER_STRING * n_names + bytes_per_value * int(n_values))

    def check_text(
        self, n_rows: int, n_columns: int, n_values: int, bytes_per_value: int = BYTES_PER_NUMBER
    ) -> None:
        """Check the size of a matrix that is parsed from text which has itself passed the limit.

        The numbers take a few times as much as the text at most, so they count only if the user
        has lowered the limit. Otherwise the default would refuse 500 MB of genotypes.
        """
        is_lowered = self.max_bytes < DEFAULT_MAX_BYTES
        self.check_matrix(n_rows, n_columns, n_values if is_lowered else 0, bytes_per_value)


class SourceFile:
    """A file, which is read when its contents are first needed. It may be gzipped, or a pipe.

    `encoding` is that of its text. If that is None, the text is Unicode or in `other_encoding`,
    which is Western by default.
    """

    def __init__(
        self,
        path: Path,
        limit: SizeLimit,
        notes: list[str],
        encoding: str | None = None,
        other_encoding: str | None = None,
    ) -> None:
        self.path = path
        self.suffix = Path(path.name.lower().removesuffix(".gz")).suffix
        self._limit = limit
        self._notes = notes
        self._encoding = encoding
        self._others = [codecs.lookup(other_encoding).name] if other_encoding else _WESTERN

    @cached_property
    def data(self) -> bytes:
        self._limit.check(self.path.stat().st_size)
        with self.path.open("rb") as file:
            data = self._read_all(file)
        if data.startswith(_GZIP):
            with gzip.open(io.BytesIO(data)) as unpacked:
                data = self._read_all(unpacked)
        return data

    @cached_property
    def head(self) -> bytes:
        """The first few unpacked bytes. The rest of the file is not read for them."""
        with self.open() as file:
            return file.read(_HEAD_BYTES)

    def open(self) -> IO[bytes]:
        """Return the unpacked bytes as a stream. That of a file on disk has no size limit."""
        if not self.path.is_file():  # a pipe can be read only once
            return io.BytesIO(self.data)
        return cast(IO[bytes], gzip.open(self.path)) if self._is_gzipped() else self.path.open("rb")

    def is_plain(self) -> bool:
        """Tell whether a library can open the path itself, which rules out gzip and pipes."""
        return self.path.is_dir() or (self.path.is_file() and not self._is_gzipped())

    @contextmanager
    def unpacked_path(self) -> Iterator[Path]:
        """Yield a path for a library to open: the file's own, or that of an unpacked copy."""
        if self.is_plain():
            yield self.path
            return
        with TemporaryDirectory() as folder:
            copy = Path(folder, "unpacked")
            copy.write_bytes(self.data)
            yield copy

    def companion_lines(self, path: Path) -> list[str]:
        """Return the lines of a file that belongs with this one."""
        try:
            return SourceFile(path, self._limit, self._notes, self._encoding).lines
        except (ValueError, EOFError, gzip.BadGzipFile) as error:
            raise OptionError(f"{path.name}: ", *parts_of(error)) from None

    @cached_property
    def archive(self) -> zipfile.ZipFile | None:
        """The file as a zip archive, or None if it is not one."""
        if not self.data.startswith(b"PK\x03\x04"):
            return None
        archive = zipfile.ZipFile(io.BytesIO(self.data))
        self._limit.check(sum(member.file_size for member in archive.filelist))
        return archive

    @cached_property
    def lines(self) -> list[str]:
        text = self._decode()
        del self.data  # to free its memory
        if "\0" in text:
            problem = "it is neither text nor a format that gpufs reads. Save it as CSV or .xlsx,"
            pickles = "(A pickle is never read, since it can run code.)"
            raise OptionError(f"{problem} or name its ", _ENCODING, f". {pickles}")
        if "\r" in text:
            text = text.replace("\r\n", "\n").replace("\r", "\n")
        most_lines = self._limit.max_bytes // BYTES_PER_STRING
        lines = text.split("\n", most_lines)
        self._limit.check_strings(len(lines))
        return lines

    def first_line(self, comments: str | tuple[str, ...] = ()) -> str:
        """Return the first line that is not blank and starts with none of `comments`."""
        stripped = (line.strip().lstrip('"') for line in self.lines)
        return next((line for line in stripped if line and not line.startswith(comments)), "")

    def _is_gzipped(self) -> bool:
        with self.path.open("rb") as file:
            return file.read(len(_GZIP)) == _GZIP

    def _read_all(self, file: Any) -> bytes:
        gathered = io.BytesIO()
        while gathered.write(file.read(_BYTES_AT_ONCE)):
            self._limit.check(gathered.tell())
        return gathered.getvalue()

    def _decode(self) -> str:
        if self._encoding:
            try:
                return self.data.decode(self._encoding).removeprefix("\ufeff")
            except UnicodeError as error:
                raise OptionError("it is not in the ", _ENCODING, f" given: {error}.") from None
        matches = charset_normalizer.from_bytes(
            self.data,
            cp_isolation=_UNICODE + self._others,
            threshold=float("inf"),  # a table need not look like prose
            preemptive_behaviour=False,
        )
        # By its own ranking, valid UTF-8 with a few symbols such as ™ loses to Windows-1252.
        match = min(matches, key=lambda each: _PRECEDENCE.get(each.encoding, 1), default=None)
        if match is None:
            raise OptionError("its text cannot be decoded. Name its ", _ENCODING, ".")
        if match.encoding not in _UNICODE:
            guess = f"The text is not UTF-8, and is read as {match.encoding}."
            self._notes.append(Note(f"{guess} If names look wrong, pass ", _ENCODING, "."))
        return str(match)
