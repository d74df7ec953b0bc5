"""Score-based learning under a linear mixing (Varıcı et al. 2024)."""
