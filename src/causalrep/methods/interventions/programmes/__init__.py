"""`programmes`: the gene programmes of a screen, which perturbation hits which, and their order."""
