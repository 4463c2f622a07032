"""Names to which stored pickles refer."""
