"""Pinned programs, installed into the user cache on first use."""
