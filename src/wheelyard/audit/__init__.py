"""Read-only checks of a wheel for any system, on any host. Nothing in the wheel is run."""
