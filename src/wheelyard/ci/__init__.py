"""Continuous integration: what a change affects, the jobs of a release, and the services that run them."""
