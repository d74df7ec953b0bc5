"""What a method is and what it returns: `Method`, `Model` and `Estimate`.

Only `method` is imported to declare one, so that `--help` waits for neither numpy nor torch.
"""
