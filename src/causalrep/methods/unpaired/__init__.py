"""Methods for several files with different columns and no shared rows."""

from causalrep.methods.declaration import Declaration

METHODS: list[Declaration] = []
