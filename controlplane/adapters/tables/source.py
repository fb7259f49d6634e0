"""A user's file, gzipped or not, handed out in blocks and never past the limits."""

import gzip
import io
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import BinaryIO, cast

from controlplane.contracts.errors import InputError
from controlplane.contracts.hints import NO_HINTS, TraceHints

MB = 2**20
MAX_BYTES = 16_384 * MB  # after decompression
MAX_LINE = MB
MAX_ROWS = 200_000_000
BLOCK = 2 * MB
_UNSUPPORTED = {
    b"PK\x03\x04": "a zip archive or a workbook; unpack it, or save the sheet as CSV",
    b"\xd0\xcf\x11\xe0": "a workbook; save the sheet as CSV",
    b"\x28\xb5\x2f\xfd": "compressed with zstd; unpack it, or use gzip",
    b"\xfd7zXZ": "compressed with xz; unpack it, or use gzip",
    b"BZh91AY": "compressed with bzip2; unpack it, or use gzip",
}


class FileError(InputError):
    """The message begins with the file's name."""


def shown(value: object, width: int = 60) -> str:
    """A piece of the user's file, fit for a one-line message."""
    text = str(value)
    return repr(text if len(text) <= width else text[: width - 1] + "…")


@dataclass(frozen=True)
class Source:
    path: Path
    hints: TraceHints = NO_HINTS
    progress: Callable[[float], None] | None = None
    name: str = ""  # what messages call the file, if not by its name on disk

    def error(self, cause: str, row: int | None = None) -> FileError:
        return FileError(f"{self.name or self.path.name}{f', row {row}' if row else ''}: {cause}")

    @cached_property
    def head(self) -> bytes:
        """The first bytes, by which the format is known."""
        with self._opened() as (stream, _):
            head = stream.read(64 * 1024)
        for magic, what in _UNSUPPORTED.items():
            if head.startswith(magic):
                raise self.error(f"this is {what}")
        return head

    @cached_property
    def opening(self) -> str:
        """The first characters, by which the format of a text is known."""
        if self.head.startswith(b"PAR1"):
            return ""
        with self.text(errors="replace") as (text, _):
            return text.read(len(self.head))

    def whole(self, limit: int) -> bytes:
        with self._opened() as (stream, _):
            content = stream.read(limit + 1)
        if len(content) > limit:
            raise self.error(f"the file unpacks to more than {limit // MB} MB, the limit for its format")
        return content

    @contextmanager
    def text(self, errors: str = "strict") -> Iterator[tuple[io.TextIOWrapper, Callable[[], float]]]:
        """The text with plain line ends, and a function that gives the share of the file read so far."""
        with self._opened() as (stream, share):
            try:
                text = io.TextIOWrapper(stream, encoding=self.hints.encoding or "utf-8-sig", errors=errors)
            except LookupError, ValueError:
                raise InputError(f"--encoding {shown(self.hints.encoding)} is no text encoding") from None
            try:
                yield text, share
            except UnicodeError:
                raise self.error(
                    f"this is not {self.hints.encoding or 'UTF-8'} text; save it as UTF-8, "
                    "or name its encoding with --encoding (such as utf-16 or cp1252)"
                ) from None

    def blocks(self, skip_lines: int = 0, *, quoted: bool = False, errors: str = "strict") -> Iterator[bytes]:
        """Whole lines as UTF-8. With `quoted`, a block never ends inside a quoted cell."""
        with self.text(errors) as (text, share):
            for _ in range(skip_lines):
                text.readline(MAX_LINE)
            size = lines = 0
            while block := text.read(BLOCK):
                rest = [self.line(text)]
                open_quote = quoted and (block.count('"') + rest[0].count('"')) % 2
                while open_quote and len(rest) < 1000 and (line := self.line(text)):
                    rest.append(line)
                    open_quote = not line.count('"') % 2
                size, lines = size + len(block), lines + block.count("\n")
                # The part read so far foretells the whole, so a file far too large is refused at its start.
                allowed = min(2 * share(), 1.0) if size >= 8 * MB else 1.0
                if size > allowed * MAX_BYTES:
                    raise self.error(f"the file unpacks to more than the limit of {MAX_BYTES >> 30} GB")
                if lines > allowed * MAX_ROWS:
                    raise self.error(f"the file has more than the limit of {MAX_ROWS:,} rows")
                yield (block + "".join(rest)).encode()
                if self.progress:
                    self.progress(share())

    def line(self, text: io.TextIOWrapper) -> str:
        line = text.readline(MAX_LINE)
        if len(line) == MAX_LINE:
            raise self.error(f"a line is longer than the limit of {MAX_LINE // MB} MB")
        return line

    @contextmanager
    def _opened(self) -> Iterator[tuple[BinaryIO, Callable[[], float]]]:
        try:
            size = self.path.stat().st_size
            if not self.path.is_file():
                raise self.error("this is a folder or a pipe, not a file")
            if size > MAX_BYTES:
                raise self.error(f"the file is larger than the limit of {MAX_BYTES >> 30} GB")
            with self.path.open("rb") as raw:
                zipped = raw.peek(2).startswith(b"\x1f\x8b")
                stream = cast(BinaryIO, gzip.GzipFile(fileobj=raw)) if zipped else raw
                yield stream, lambda: min(raw.tell() / max(size, 1), 1.0)
        except EOFError, zlib.error, gzip.BadGzipFile:
            raise self.error("the gzip file is damaged or cut short") from None
        except OSError as error:
            raise self.error(f"cannot be read ({error.strerror})") from None
