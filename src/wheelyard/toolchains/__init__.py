"""Compilers and SDKs, and the pinned tools that install and drive them."""
