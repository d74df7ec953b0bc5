"""Programmes: sparse sets of genes that perturbations move together."""
