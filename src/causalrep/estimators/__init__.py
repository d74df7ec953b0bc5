"""The methods as scikit-learn estimators."""

from causalrep.estimators.base import NoLatentsWarning as NoLatentsWarning
from causalrep.estimators.interventions import LCD as LCD
from causalrep.estimators.table import RLCD as RLCD
