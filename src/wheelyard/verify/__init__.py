"""Testing built wheels against sets of dependencies. Nothing here builds a wheel."""
