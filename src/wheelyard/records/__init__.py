"""The records of what each step did, the keys that say when they are stale, and the wheelhouse that holds them."""
