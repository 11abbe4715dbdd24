"""Stand-ins for PyPA's images, built with no registry. They need Debian 12, root and Podman.

The images show that the container route works. They do not show that a wheel runs on an old system.
"""
