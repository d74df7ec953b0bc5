"""`modalities`: one experiment read out in several ways, with shared and private latents in one graph."""
