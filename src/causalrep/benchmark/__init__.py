"""Methods and peers on data with a known truth, and how often a wrong answer goes out with no warning."""
