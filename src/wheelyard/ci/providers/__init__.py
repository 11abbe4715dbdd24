"""The CI services."""
