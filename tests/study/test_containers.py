"""MuData, Zarr, 10x's files and `obsm`, and what is said of cells that are given wrongly."""

import gzip

import h5py
import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from mudata import MuData
from scipy import sparse
from scipy.io import mmwrite

from causalrep import InputError
from causalrep.options import Options
from causalrep.study import read_study

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::UserWarning")

COUNTS = np.random.default_rng(0).poisson(3, (12, 4))
GENES, TYPES = ["IRF1", "STAT1", "JAK2", "CD4"], ["Gene Expression"] * 3 + ["Antibody Capture"]
BARCODES = [f"AAACCTGAGAAACC{a}{b}-1" for a in "ACG" for b in "ACGT"]
GUIDES = ["NT", "IRF1"] * 6


def read(data, **options):
    return read_study(data, Options.of({"counts": True} | options))


def cells():
    return AnnData(sparse.csr_matrix(COUNTS), pd.DataFrame({"guide": GUIDES}, BARCODES), pd.DataFrame(index=GENES))


def test_zarr(tmp_path):
    cells().write_zarr(tmp_path / "cells.zarr")
    study = read(tmp_path / "cells.zarr", env="guide")
    assert (study.names, study.design["guide"].tolist()) == (GENES, GUIDES)
    np.testing.assert_array_equal(study.to_array(), COUNTS)


def test_a_modality_gets_the_common_annotations_of_its_own_cells():
    protein = AnnData(COUNTS[:2:-1, :2] / 7, pd.DataFrame(index=BARCODES[:2:-1]), layers={"raw_": COUNTS[:2:-1, :2]})
    both = MuData({"rna": cells(), "protein": protein})
    both.obs["label"] = pd.Series(GUIDES, BARCODES)
    study = read(both, env="label", array="protein/raw_")
    assert study.design["label"].tolist() == GUIDES[:2:-1]
    np.testing.assert_array_equal(study.to_array(), COUNTS[:2:-1, :2])
    assert "label" not in protein.obs
    with pytest.raises(InputError, match=r"'rna' and 'protein'. Name one with --array"):
        read(both)
    with pytest.raises(InputError, match="Did you mean 'protein'"):
        read(both, array="protien")
    with pytest.raises(InputError, match=r"raw counts with --array \('protein/raw_'\)"):
        read(both, array="protein")


def write_10x(folder):
    matrix = sparse.csc_matrix(COUNTS.T)
    (folder / "matrix").mkdir()
    with gzip.open(folder / "matrix/matrix.mtx.gz", "wb") as file:
        mmwrite(file, matrix)
    pd.DataFrame(zip(GENES, GENES, TYPES)).to_csv(
        folder / "matrix/features.tsv.gz", sep="\t", header=False, index=False
    )
    pd.Series(BARCODES).to_csv(folder / "matrix/barcodes.tsv.gz", header=False, index=False)
    with h5py.File(folder / "matrix.h5", "w") as file:
        for name in ("data", "indices", "indptr", "shape"):
            file[f"matrix/{name}"] = getattr(matrix, name)
        file["matrix/barcodes"] = np.array(BARCODES, "S")
        for name, values in {"id": GENES, "name": GENES, "feature_type": TYPES, "genome": ["GRCh38"] * 4}.items():
            file[f"matrix/features/{name}"] = np.array(values, "S")
    (folder / "crispr_analysis").mkdir()
    calls = pd.DataFrame({"cell_barcode": BARCODES[:0:-1], "feature_call": ["A|B", *GUIDES[10:0:-1]]})
    calls.to_csv(folder / "crispr_analysis/protospacer_calls_per_cell.csv", index=False)


@pytest.mark.parametrize("name", ["matrix.h5", "matrix", "matrix/matrix.mtx.gz"])
def test_10x(name, tmp_path):
    write_10x(tmp_path)
    study = read(tmp_path / name, env="feature_call")
    assert (study.names, study.design["feature_call"].tolist()) == (GENES[:3], [None, *GUIDES[1:11], "A+B"])
    np.testing.assert_array_equal(study.to_array(), COUNTS[:, :3])
    assert read(tmp_path / name, array="Antibody Capture").names == ["CD4"]


@pytest.mark.parametrize("name", ["cells.h5mu", "cells.h5"])
def test_a_damaged_file_is_named(name, tmp_path):
    (tmp_path / name).write_text("a,b")
    with pytest.raises(InputError, match=f"{name} cannot be read"):
        read(tmp_path / name)


def test_a_wrong_env_lists_the_annotations():
    with pytest.raises(InputError, match=r"--env 'stat' matches no column. The choices are guide\.$"):
        read(cells(), env="stat")
    with pytest.raises(InputError, match="Did you mean 'guide'"):
        read(cells(), env="guides")


def test_transposed_counts_are_refused(tmp_path):
    pd.DataFrame(COUNTS.T, GENES, BARCODES).to_csv(tmp_path / "counts.csv")
    for data in (cells().T, tmp_path / "counts.csv"):
        with pytest.raises(InputError, match=r"barcodes.*Transpose"):
            read(data, env="guide")
    with pytest.raises(InputError, match=r"matches no column.*transpose"):
        read(pd.DataFrame(COUNTS.T, GENES).add_prefix("cell"), env="guide")
