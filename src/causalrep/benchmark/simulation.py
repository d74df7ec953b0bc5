"""The name under which 0.1.0 documents `causalrep.simulate(...)`."""

from causalrep.simulate.files import simulate

__all__ = ["simulate"]
