"""Compilers, SDKs, native dependencies and containers, and the pinned tools that install and drive them."""
