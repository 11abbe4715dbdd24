"""Native dependencies. Each becomes a prefix in the user cache."""
