"""The methods as scikit-learn estimators."""

from causalrep.estimators.base import LatentTransformer, MethodEstimator, NoLatentsWarning
from causalrep.estimators.graphs import CDNOD, ICP, LiNGAM
from causalrep.estimators.shift import IMSDA, IRM, ICaRL, Pooled
from causalrep.estimators.transformers import (
    DVAE,
    GCL,
    GIN,
    GSCALE,
    ILCM,
    IVAE,
    LCD,
    LEAP,
    LSCALE,
    RLCD,
    TDRL,
    VAE,
    CausalVAE,
    ContentStyle,
    SparseICA,
    Translate,
)
from causalrep.estimators.unpaired import MultiDomain

__all__ = [
    "CDNOD",
    "DVAE",
    "GCL",
    "GIN",
    "GSCALE",
    "ICP",
    "ILCM",
    "IMSDA",
    "IRM",
    "IVAE",
    "LCD",
    "LEAP",
    "LSCALE",
    "RLCD",
    "TDRL",
    "VAE",
    "CausalVAE",
    "ContentStyle",
    "ICaRL",
    "LatentTransformer",
    "LiNGAM",
    "MethodEstimator",
    "MultiDomain",
    "NoLatentsWarning",
    "Pooled",
    "SparseICA",
    "Translate",
]
