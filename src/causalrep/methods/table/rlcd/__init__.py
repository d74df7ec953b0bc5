"""Rank-based latent causal discovery. Start reading at `method.py`."""
