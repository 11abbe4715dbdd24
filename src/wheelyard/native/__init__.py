"""CMake presets as release products: built, tested and packed."""
