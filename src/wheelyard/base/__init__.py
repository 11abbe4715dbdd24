"""Utilities that the other packages share: errors, files, processes, the terminal and the user cache."""
