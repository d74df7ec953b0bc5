"""How a matrix of measurements is held: dense, sparse, stacked from several files, or on disk."""
