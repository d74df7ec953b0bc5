"""A text file, packed or not and in any encoding, as UTF-8 whose lines end in a newline alone."""

from __future__ import annotations

import codecs
import gzip
import io
from collections.abc import Iterator
from pathlib import Path

import charset_normalizer

from causalrep.errors import InputError
from causalrep.study import limits

# What spreadsheets write. A few accented letters cannot tell the rarer code pages from these.
ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "cp1251", "cp932", "gb18030"]
PIECE_BYTES = 1 << 22
MOST_LINE_BYTES = 1000 * limits.MOST_COLUMNS  # a line is held whole


def raw_pieces(path: Path) -> Iterator[bytes]:
    unbroken = 0
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        while piece := file.read(PIECE_BYTES):
            limits.refuse_large_file(path, file.tell(), limits.MOST_FILE_BYTES)
            unbroken = 0 if b"\n" in piece or b"\r" in piece else unbroken + len(piece)
            if unbroken > MOST_LINE_BYTES:
                raise _no_text(path)
            yield piece


def utf8_pieces(path: Path, encoding: str) -> Iterator[bytes]:
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
    try:
        for number, piece in enumerate(raw_pieces(path)):
            if "\0" in (text := decoder.decode(piece)):
                raise _no_text(path)
            yield (text if number else text.removeprefix("\ufeff")).encode()
        yield decoder.decode(b"", final=True).encode()
    except UnicodeDecodeError as error:
        raise _no_text(path) from error


def find_encoding(path: Path) -> tuple[str, bool]:
    """The encoding, and whether the file is already in the form wanted."""
    # Other encodings are next to never valid UTF-8, which the detector can miss if accents are many.
    decoder, is_ready = codecs.getincrementaldecoder("utf_8")(), path.suffix.lower() != ".gz"
    try:
        for piece in raw_pieces(path):
            if b"\0" in piece:
                return _detected(path), False
            if not piece.isascii() or decoder.getstate()[0]:
                is_ready &= not decoder.decode(piece).startswith("\ufeff")
            is_ready &= b"\r" not in piece
        decoder.decode(b"", final=True)
    except UnicodeDecodeError:
        return _detected(path), False
    return "utf_8", is_ready


def _detected(path: Path) -> str:
    """From the whole of a short file, and from the lines of a long one that are not ASCII."""
    pieces = raw_pieces(path)
    sample = next(pieces)
    if b"\0" in sample:  # wide characters, of which the last may be cut in two
        sample = sample[: len(sample) - 2 * (len(sample) == PIECE_BYTES and sample[-2:].strip(b"\0") > b"\x7f")]
    elif len(sample) == PIECE_BYTES:
        sample = _unusual_lines(path)
    # threshold=1: columns of digits and punctuation look like noise to a detector tuned on prose.
    best = charset_normalizer.from_bytes(sample, cp_isolation=ENCODINGS, threshold=1).best()
    if best is None:
        raise _no_text(path)
    return best.encoding


def _unusual_lines(path: Path) -> bytes:
    found, rest = bytearray(), b""
    for piece in raw_pieces(path):
        *lines, rest = (rest + piece).splitlines(keepends=True)
        found += b"".join(line for line in lines if not line.isascii())
        if len(found) > PIECE_BYTES:
            return bytes(found)
    return bytes(found + rest)


def _no_text(path: Path) -> InputError:
    return InputError(f"{path} is not a text file. Save the table as CSV in UTF-8, or correct the name's ending.")
