"""SPSS and Stata files to a `Table`, with their value labels and missing codes."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from causalrep.errors import import_extra
from causalrep.limits import refuse_large_table
from causalrep.study.columns.kinds import FEWEST_ITEMS, category_codes
from causalrep.study.columns.labels import spellings
from causalrep.study.table import Table, tidy_name

WHOLE = re.compile(r"0|-?[1-9]\d*")
STATA_PERIOD = re.compile(r"%-?t([wmqhy])")
PERIODS_A_YEAR = {"w": 52, "m": 12, "q": 4, "h": 2, "y": 1}


def read_package_file(path: Path) -> Table:
    pyreadstat = import_extra("pyreadstat", "spss")
    read = pyreadstat.read_dta if path.suffix.lower() == ".dta" else pyreadstat.read_sav
    _, about = read(str(path), metadataonly=True, user_missing=True)
    refuse_large_table(about.number_rows or 0, about.number_columns)
    # User-defined and extended missing values come as NaN, and Stata's integers with any as Python objects.
    frame = read(str(path))[0].infer_objects()
    for name in frame.select_dtypes("number"):
        if period := STATA_PERIOD.match(about.original_variable_types.get(name) or ""):
            frame[name] = _period_starts(frame[name], period[1])
    labels: dict[str, Mapping[Any, str]] = {}
    skips = {}
    for name in frame.select_dtypes(["object", "string"]):
        given = {
            code.strip(): tidy_name(word)
            for code, word in about.variable_value_labels.get(name, {}).items()
            if isinstance(code, str) and word
        }
        text = frame[name].astype("string").str.strip().replace("", None) if given else None
        if text is not None and all(map(WHOLE.fullmatch, [*given, *text.dropna().unique()])):
            frame[name] = text.astype("Float64").astype(float)
            about.variable_value_labels[name] = {float(code): word for code, word in given.items()}
            about.missing_ranges.pop(name, None)
        elif given:
            labels[name] = given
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
    return Table(frame, labels=labels, skips=skips, nominal=_nominal(frame, about.variable_measure, labels))


def _period_starts(counts: pd.Series, period: str) -> pd.Series:
    """Stata counts periods from 1960, and years from 0. Its first week of a year begins on 1 January."""
    years, part = divmod(counts.fillna(0).to_numpy(int), PERIODS_A_YEAR[period])
    starts = (years + (0 if period == "y" else 1960) - 1970).astype("datetime64[Y]")
    later = part.astype("timedelta64[W]") if period == "w" else part * np.timedelta64(12 // PERIODS_A_YEAR[period], "M")
    days = starts.astype("datetime64[D]") if period == "w" else starts
    return pd.Series((days + later).astype("datetime64[s]"), counts.index).mask(counts.isna())


def _nominal(frame: pd.DataFrame, measures: Mapping[str, str], labels: Mapping[str, Mapping[Any, str]]) -> list[str]:
    """The columns marked nominal, but for those that look like items: SPSS marks so any column with few values.

    Items come in sets, with the same labels or, where each has its own or none, with the same codes.
    """
    marked = [name for name in frame.select_dtypes("number") if measures.get(name) == "nominal"]
    coded = [name for name in marked if category_codes(frame[name].to_numpy(float)) is not None]
    words = {name: tuple(labels.get(name, {}).values()) for name in frame}
    uses = Counter(words.values())
    own = [name for name in coded if not words[name] or uses[words[name]] == 1]
    # Among columns without labels, a rare answer may be absent, so they all count as one set.
    codes = {name: tuple(labels.get(name, ())) for name in own}
    alike = Counter(codes.values())
    return [name for name in own if alike[codes[name]] < FEWEST_ITEMS]
