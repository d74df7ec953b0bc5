"""What a method found, how far that is identified, and the files that hold it."""

from causalrep.result.result import Estimate, Reading, Result, Scores
from causalrep.result.verdict import Check, Identifiability, Level

__all__ = ["Check", "Estimate", "Identifiability", "Level", "Reading", "Result", "Scores"]
