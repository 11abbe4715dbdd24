"""What runs a wheel's tests: this host, an emulator on it, or a container. Each says what it can run, and runs it."""
