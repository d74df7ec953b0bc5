"""The search for a linear graph with latents, from covariances. All methods for one linear table use it."""
