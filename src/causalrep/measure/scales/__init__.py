"""Scales: sparse loadings that fit approximately, as those of real questionnaires do."""
