"""`icarl` (Lu et al. 2021): identify the latents, find the target's direct causes, and predict from those alone."""
