"""`wheelyard init`, which fits wheelyard into an existing project."""
