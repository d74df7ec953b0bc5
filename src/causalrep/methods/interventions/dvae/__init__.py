"""The discrepancy VAE (Zhang et al. 2023): soft interventions under a nonlinear mixing."""
