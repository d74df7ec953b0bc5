"""`sparse-ica` (Zheng et al. 2022): independent latents, told apart by the columns that each leaves alone."""
