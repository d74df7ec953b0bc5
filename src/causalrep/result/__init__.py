"""What a method found and how far that is identified, as plain data."""

from causalrep.result.result import Findings, Reading, Record, Scores
from causalrep.result.verdict import Check, Identifiability, Level

__all__ = ["Check", "Findings", "Identifiability", "Level", "Reading", "Record", "Scores"]
