"""The methods as scikit-learn estimators."""

from causalrep.estimators.base import NoLatentsWarning
from causalrep.estimators.cdnod import CDNOD
from causalrep.estimators.dvae import DVAE
from causalrep.estimators.icp import ICP
from causalrep.estimators.interventions import GSCALE, LCD, LSCALE
from causalrep.estimators.labels import CausalVAE
from causalrep.estimators.nonlinear import GCL, IVAE, VAE, SparseICA
from causalrep.estimators.pairs import ILCM, ContentStyle
from causalrep.estimators.shift import IMSDA, IRM, ICaRL, Pooled
from causalrep.estimators.table import GIN, RLCD, LiNGAM
from causalrep.estimators.time import LEAP, TDRL
from causalrep.estimators.translation import Translate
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
    "LiNGAM",
    "MultiDomain",
    "NoLatentsWarning",
    "Pooled",
    "SparseICA",
    "Translate",
]
