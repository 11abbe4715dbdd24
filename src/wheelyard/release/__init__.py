"""Describing, keeping and uploading what passed."""
