"""The scale on which effects are measured."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from causalrep.core.model import Model
from causalrep.study import Study


class Expression(Model):
    """From counts to log(1 + counts at a typical library size), which keeps zeros zero. Profiles stay as they are."""

    typical_size: float  # zero if the columns are no counts

    def of(self, counts: np.ndarray | sparse.csr_array) -> tuple[sparse.csr_array, np.ndarray]:
        """Return the expression (cells, genes), and each cell's log library size relative to the typical one."""
        values = sparse.csr_array(counts, dtype=np.float32, copy=True)
        if not self.typical_size:
            return values, np.zeros(values.shape[0])
        sizes = np.maximum(values.sum(1), 1) / self.typical_size
        values.data /= np.repeat(sizes, np.diff(values.indptr))
        np.log1p(values.data, out=values.data)
        return values, np.log(sizes)


def typical_expression(study: Study) -> Expression:
    if not study.roles.counts:
        return Expression(typical_size=0.0)
    sizes = study.take(study.spaced_rows[:: -(-len(study.spaced_rows) // 2000)]).to_array().sum(1)
    return Expression(typical_size=float(max(np.median(sizes), 1)))
