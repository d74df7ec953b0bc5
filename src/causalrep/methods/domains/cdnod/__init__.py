"""Causal discovery from heterogeneous or nonstationary data (Huang et al. 2020)."""
