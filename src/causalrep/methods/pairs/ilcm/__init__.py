"""`ilcm`: causal latents from pairs before and after an unknown intervention."""
