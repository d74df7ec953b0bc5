"""From latents and a design to a graph."""
