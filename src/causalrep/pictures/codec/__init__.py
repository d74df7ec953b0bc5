"""Networks between pictures and the short codes that the methods work on."""
