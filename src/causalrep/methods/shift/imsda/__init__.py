"""Identifiable multi-source domain adaptation (Kong et al. 2022)."""
