"""`gscale` (Varıcı et al. 2024): any invertible mixing, from hard interventions whose targets are unknown."""
