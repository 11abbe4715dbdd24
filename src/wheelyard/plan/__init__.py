"""What to build and test. Pure: no process, no network, and the same on every host."""
