"""Can this be released? The answer comes from records and hashes alone, so any host can give it."""
