"""The columns that describe a study: environments, times, units and targets."""
