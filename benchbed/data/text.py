"""From a user's file, compressed or not and in any encoding, to its text."""

import bz2
import gzip
import lzma
import math
import re
import zlib
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from benchbed.errors import UserError

MOST_BYTES = 4 * 10**9
COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz", ".zst", ".zip")
# In order of trust. Ids are not prose, so how odd they look says nothing about the encoding.
ENCODINGS = ["ascii", "utf_8", "utf_32", "utf_16", "cp1252"]


def read_utf8(path: Path, encoding: str | None = None) -> tuple[bytes, str]:
    """The text as UTF-8 with plain line ends, and the encoding that it was in."""
    from charset_normalizer import from_bytes

    candidates = [encoding] if encoding else ENCODINGS
    matches = from_bytes(
        _read_bytes(path), threshold=math.inf, cp_isolation=candidates, preemptive_behaviour=False
    )
    trust = {name: -position for position, name in enumerate(candidates)}
    match = max(matches, key=lambda match: trust.get(match.encoding, 0), default=None)
    if match is None or str(match).count("\0", 0, 40) > 3:
        raise UserError(
            f"{path} is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}. "
            "Save it as UTF-8, or name its encoding with data.encoding."
        )
    text, encoding = str(match).removeprefix("\ufeff").encode(), match.encoding
    del match, matches  # They hold two more copies of the file.
    if b"\r" in text:
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return text, encoding


def _read_bytes(path: Path) -> bytes:
    """The file's content, decompressed."""
    _refuse_oversized(path, path.stat().st_size)
    with path.open("rb") as file, ExitStack() as stack:
        start = file.read(10)
        file.seek(0)
        try:
            if (stream := _decompressing(path, file, start)) is None:
                return file.read()
            stack.enter_context(stream)
            blocks, size = [], 0
            while block := stream.read(1 << 24):
                blocks.append(block)
                _refuse_oversized(path, size := size + len(block))
        except (OSError, EOFError, RuntimeError, BadZipFile, lzma.LZMAError, zlib.error) as error:
            raise UserError(f"{path} cannot be decompressed: {error}") from None
    return b"".join(blocks)


def _refuse_oversized(path: Path, size: int) -> None:
    if size > MOST_BYTES:
        raise UserError(
            f"{path} holds over {MOST_BYTES / 1e9:g} GB, the limit for one file. "
            "Drop the columns that are not needed, or save it as Parquet."
        )


def _decompressing(path: Path, file: Any, start: bytes) -> Any:
    """A stream of the content, going by the file's first bytes rather than its name."""
    if start.startswith(b"\x1f\x8b"):
        return gzip.open(file)
    if re.match(rb"BZh\d1AY&SY", start):
        return bz2.open(file)
    if start.startswith(b"\xfd7zXZ"):
        return lzma.open(file)
    if start.startswith(b"\x28\xb5\x2f\xfd"):
        import pyarrow as pa

        return pa.input_stream(file, compression="zstd")
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        if path.suffix.lower() in (".xlsx", ".xlsm", ".xls", ".ods"):
            raise UserError(f"{path} is a spreadsheet. Save its sheet as CSV.")
        archive = ZipFile(file)
        members = [
            member
            for member in archive.infolist()
            if not member.is_dir() and not member.filename.startswith("__MACOSX/")
        ]
        if len(members) != 1:
            raise UserError(f"{path} holds {len(members)} files. Unpack it, and name one of them.")
        _refuse_oversized(path, members[0].file_size)
        return archive.open(members[0])
    return None
