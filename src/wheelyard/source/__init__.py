"""The source: what it is, where it came from, and copies of it to work in. The user's tree is only read."""
