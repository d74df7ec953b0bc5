"""A text file, packed or not and in any encoding, as UTF-8 whose lines end in a newline alone."""

from __future__ import annotations

import codecs
import gzip
import io
from collections.abc import Iterator
from itertools import dropwhile
from pathlib import Path

from causalrep import limits
from causalrep.errors import InputError

# In order of precedence: other bytes are next to never valid Unicode. A few names cannot tell code pages apart.
ENCODINGS = ["utf_8", "utf_32", "utf_16", "cp1252"]
# The library's default suits prose, and rejects a short table with many accents or currency signs.
MOST_NOISE = 0.5
REMEDY = "Save it as CSV in UTF-8, or name its encoding, as in --encoding cp1251 (or cp1250, cp932, gb18030)."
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
    except UnicodeError as error:
        raise InputError(f"{path} has bytes that are no text in the encoding {encoding}. {REMEDY}") from error


def find_encoding(path: Path) -> str:
    """From the part of the file in which it first is not ASCII."""
    pieces = dropwhile(bytes.isascii, raw_pieces(path))
    if not (sample := next(pieces, b"") + next(pieces, b"")):
        return "utf_8"
    import charset_normalizer  # most files never need it

    if next(pieces, None):  # the sample must not end within a character
        sample = sample[: next((n for n in range(len(sample), 0, -4) if sample[n - 2 : n].isascii()), None)]
    matches = charset_normalizer.from_bytes(sample, cp_isolation=ENCODINGS, threshold=MOST_NOISE)
    if not matches:
        raise InputError(f"{path} is not text in Unicode or Windows Western. {REMEDY}")
    return min((match.encoding for match in matches), key=ENCODINGS.index)


def is_ready(path: Path, encoding: str) -> bool:
    """Whether the file's own bytes are what `utf8_pieces` gives."""
    return (
        path.suffix.lower() != ".gz"
        and codecs.lookup(encoding).name == "utf-8"
        and not any(b"\r" in piece for piece in raw_pieces(path))
        and sum(map(len, utf8_pieces(path, encoding))) == path.stat().st_size
    )


def _no_text(path: Path) -> InputError:
    return InputError(
        f"{path} is not a text file: it has NUL bytes or no lines. Save the table as CSV in UTF-8, correct the name's "
        "ending or, for UTF-16 without a byte-order mark, add --encoding utf-16-le."
    )
