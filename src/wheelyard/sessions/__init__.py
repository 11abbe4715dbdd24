"""The Nox sessions. They choose what to run and show what came of it; the work is done elsewhere."""
