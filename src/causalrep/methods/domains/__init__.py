"""Methods for labelled domains, or a time index, over which mechanisms change."""

from causalrep.methods.declaration import Declaration

METHODS: list[Declaration] = []
