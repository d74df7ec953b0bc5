"""Tables for a paper, from any linear model of one table: loadings, reliability, correlations and effects."""
