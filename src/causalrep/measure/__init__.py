"""From columns to latents."""
