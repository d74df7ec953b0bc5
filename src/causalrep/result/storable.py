"""An AnnData holds more than its file can: dates, mixed columns, any object in `uns`. Such values become text."""

from __future__ import annotations

import io
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from causalrep.errors import import_extra

# The name under which anndata stores an index that has none.
INDEX = "_index"


def storable(value: Any) -> Any:
    """An element of an AnnData, changed only where .h5ad has no way to store it."""
    if isinstance(value, Mapping):
        return dict(zip(_keys(value), map(storable, value.values())))
    if isinstance(value, pd.Series):
        value = value.to_frame()
    if isinstance(value, pd.DataFrame):
        return _frame(value)
    is_numbers = sparse.issparse(value) or (isinstance(value, np.ndarray) and value.dtype.kind in "biufc")
    return value if is_numbers or _can_store(value) else _text(value)


def _text(value: Any) -> Any:
    if isinstance(value, list | tuple | set | pd.Index):
        return [str(entry) for entry in value]
    return value.astype(str) if isinstance(value, np.ndarray) else str(value)


def _frame(frame: pd.DataFrame) -> pd.DataFrame:
    columns = {key: _column(column) for key, (_, column) in zip(_keys(frame, [INDEX]), frame.items())}
    index = frame.index.to_flat_index()
    index = index if index.dtype.kind in "iu" else pd.Index(list(map(str, index)), object, name=index.name)
    index = index.rename(None if index.name is None else _keys([index.name], columns)[0])
    return pd.DataFrame(columns, pd.RangeIndex(len(index))).set_axis(index)


def _column(column: pd.Series) -> pd.Series:
    column = column.reset_index(drop=True)
    if _can_store(column.to_frame("column")):
        return column
    if isinstance(column.dtype, pd.CategoricalDtype) and column.cat.categories.map(str).is_unique:
        return column.cat.rename_categories(str)
    plain = column.astype(object).where(column.notna(), np.nan).infer_objects()
    if plain.dtype.kind in "biuf":
        return plain
    return column.astype(str).astype(object).where(column.notna()).astype("category")


def _keys(names: Iterable[object], taken: Iterable[str] = ()) -> list[str]:
    """Distinct names for HDF5, to which a slash means a folder."""
    keys, used = [], {"", ".", *taken}
    for name in names:
        key = str(name).replace("/", "_")
        while key in used:
            key += "_"
        keys.append(key)
        used.add(key)
    return keys


def _can_store(value: Any) -> bool:
    with import_extra("h5py", "cells").File(io.BytesIO(), "w") as file:
        try:
            import_extra("anndata", "cells").io.write_elem(file, "trial", value)
        except Exception:  # each type is refused in its own way
            return False
    return True
