"""Building wheels and the sdist. `pipeline.py` has the whole build of one wheel."""
