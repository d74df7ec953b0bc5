"""The examples that the trainer draws batches from: arrays in memory, or rows that stay on disk."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from causalrep.study.storage.disk.scratch import is_mapped, release


class Rows(Protocol):
    """An array, or anything else that gives one for some row numbers."""

    def __len__(self) -> int: ...

    def __getitem__(self, rows: Any, /) -> np.ndarray: ...


@dataclass(frozen=True, eq=False)
class Examples:
    """Some rows of several parts. An example is the same row of each."""

    parts: Sequence[Rows]
    rows: np.ndarray

    @classmethod
    def of(cls, parts: Sequence[Rows], mask: np.ndarray, most: int | None = None) -> Examples:
        rows = np.flatnonzero(mask)
        return cls(parts, rows[:: len(rows) // most + 1] if most else rows)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def in_memory(self) -> bool:
        return all(isinstance(p, np.ndarray) and not (isinstance(p, np.memmap) or is_mapped(p)) for p in self.parts)

    def tensors(self, device: str, places: np.ndarray | slice = slice(None)) -> list[Tensor]:
        return [torch.from_numpy(_read(part, self.rows[places])).to(device) for part in self.parts]

    def batches(self, places: Tensor, device: str) -> Iterator[list[Tensor]]:
        """A batch for each row of `places`."""
        if not self.in_memory:
            return (self.tensors(device, own) for own in places.numpy())
        whole = self.tensors(device)
        return ([part[own] for part in whole] for own in places.to(device))


def _read(part: Rows, rows: np.ndarray) -> np.ndarray:
    values = np.ascontiguousarray(part[rows])
    release(part)
    return values
