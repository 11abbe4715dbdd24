"""The Nox sessions. They choose what to run and show the results; the work is done elsewhere."""
