"""SPSS and Stata files to a `Table`, with their value labels and missing codes."""

from __future__ import annotations

from pathlib import Path

from causalrep.errors import import_extra
from causalrep.study.labels import spellings
from causalrep.study.limits import refuse_large_table
from causalrep.study.table import Table, tidy_name


def read_package_file(path: Path) -> Table:
    pyreadstat = import_extra("pyreadstat", "spss")
    read = pyreadstat.read_dta if path.suffix.lower() == ".dta" else pyreadstat.read_sav
    _, about = read(str(path), metadataonly=True, user_missing=True)
    refuse_large_table(about.number_rows or 0, about.number_columns)
    # User-defined and extended missing values come as NaN, and Stata's integers with any as Python objects.
    frame = read(str(path))[0].infer_objects()
    labels, skips = {}, {}
    for name in frame.select_dtypes("number"):
        ranges = [(span["lo"], span["hi"]) for span in about.missing_ranges.get(name, ())]
        # Stata's extended missing values have letters for codes.
        given = about.variable_value_labels.get(name, {})
        lettered = [word for code, word in given.items() if isinstance(code, str)]
        words = {float(code): tidy_name(word) for code, word in given.items() if not isinstance(code, str)}
        skipped = {low: "" for low, high in ranges if low == high}
        skipped |= {code: word for code, word in words.items() if any(low <= code <= high for low, high in ranges)}
        skips[name] = (*spellings(skipped), *lettered)
        if answers := {code: word for code, word in sorted(words.items()) if code not in skipped and word}:
            labels[name] = answers
    return Table(frame, labels=labels, skips=skips)
