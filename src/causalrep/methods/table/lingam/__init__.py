"""The linear non-Gaussian acyclic model. Start reading at `method.py`."""
