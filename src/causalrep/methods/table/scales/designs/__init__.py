"""What a study's design adds to the search for the graph among its scales."""
