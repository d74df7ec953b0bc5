"""The generalised independent noise condition. Start reading at `method.py`."""
