"""Building wheels and the sdist. `pipeline.py` has the whole build of one wheel.

This package cannot be named `wheels`, since importing it would replace the function `wheelyard.wheels`.
"""
