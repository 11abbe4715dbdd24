"""The agent, which runs a build beside the compiler, on this machine or in a container.

The package is copied into the cache and started by the Python that a wheel is for, so it keeps to
Python 3.8, relative imports, the standard library and pyproject-hooks.
"""
