"""The mean profile of perturbations applied together, for every method that has a control."""
