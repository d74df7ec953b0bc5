"""`invariant-block`, for many latents: the causes and the effects as two blocks, with no search over sets."""
