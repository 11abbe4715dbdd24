"""Releasing: the gate and its reports, `compare`, the manifest, the store and the upload."""
