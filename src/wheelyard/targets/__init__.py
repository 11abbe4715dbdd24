"""What wheels can be built for: Pythons, and one table of systems and architectures."""
