import sys

from setuptools import Distribution, setup


class Binary(Distribution):
    def has_ext_modules(self):
        return True


name = "tiny"
if "--gpu" in sys.argv:
    sys.argv.remove("--gpu")
    name += "-gpu"

setup(name=name, version="1.0", packages=["tiny"], package_data={"": ["*.so"]}, distclass=Binary)
