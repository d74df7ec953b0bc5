"""From a file, a frame or an array to a `Table` of cells as they came."""
