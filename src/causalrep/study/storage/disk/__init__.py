"""Data too large for the memory: they stay in their files, and are read a few rows at a time."""
