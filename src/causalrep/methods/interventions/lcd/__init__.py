"""Linear causal disentanglement. Start reading at `method.py`."""
