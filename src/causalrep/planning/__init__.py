"""What a set of experiments identifies in a linear model, and which experiment to run next."""
