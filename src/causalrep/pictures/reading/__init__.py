"""Picture files and arrays to a `Study`. With `images`, this is all of the package that `causalrep.study` imports."""
