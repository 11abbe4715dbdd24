"""Nox sessions that build, check and release native (CMake) Python packages."""

from wheelyard.api import register

__all__ = ["__version__", "register"]
__version__ = "0.1.0.dev0"
