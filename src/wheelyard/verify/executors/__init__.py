"""What runs a wheel's tests: this host, or an emulator on it. Each says what it can run, and runs it."""
