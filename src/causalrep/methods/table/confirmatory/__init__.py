"""`confirmatory`: the fit of a model that the user states, and what the data say against it."""
