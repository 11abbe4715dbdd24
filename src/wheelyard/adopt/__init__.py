"""Fitting wheelyard into an existing project."""
