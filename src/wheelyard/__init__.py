"""Nox sessions that build, check and release native (CMake) Python packages."""

from wheelyard.api import Wheel, arguments, register, wheels

__all__ = ["Wheel", "__version__", "arguments", "register", "wheels"]
__version__ = "0.3.0"
