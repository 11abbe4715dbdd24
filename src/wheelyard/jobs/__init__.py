"""A piece of work for the agent: what it is made of, where it runs, and the folders that it works in."""
