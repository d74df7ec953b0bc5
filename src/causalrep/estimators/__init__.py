"""The methods as scikit-learn estimators."""

from causalrep.estimators.base import NoLatentsWarning as NoLatentsWarning
from causalrep.estimators.cdnod import CDNOD as CDNOD
from causalrep.estimators.dvae import DVAE as DVAE
from causalrep.estimators.icp import ICP as ICP
from causalrep.estimators.interventions import GSCALE as GSCALE
from causalrep.estimators.interventions import LCD as LCD
from causalrep.estimators.interventions import LSCALE as LSCALE
from causalrep.estimators.labels import CausalVAE as CausalVAE
from causalrep.estimators.nonlinear import GCL as GCL
from causalrep.estimators.nonlinear import IVAE as IVAE
from causalrep.estimators.nonlinear import VAE as VAE
from causalrep.estimators.nonlinear import SparseICA as SparseICA
from causalrep.estimators.pairs import ILCM as ILCM
from causalrep.estimators.pairs import ContentStyle as ContentStyle
from causalrep.estimators.shift import IMSDA as IMSDA
from causalrep.estimators.shift import IRM as IRM
from causalrep.estimators.shift import ICaRL as ICaRL
from causalrep.estimators.shift import Pooled as Pooled
from causalrep.estimators.table import GIN as GIN
from causalrep.estimators.table import RLCD as RLCD
from causalrep.estimators.table import LiNGAM as LiNGAM
from causalrep.estimators.time import LEAP as LEAP
from causalrep.estimators.time import TDRL as TDRL
from causalrep.estimators.translation import Translate as Translate
from causalrep.estimators.unpaired import MultiDomain as MultiDomain
