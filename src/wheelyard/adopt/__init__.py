"""Fitting wheelyard into a repository: its first files, what a change affects, and its CI."""
