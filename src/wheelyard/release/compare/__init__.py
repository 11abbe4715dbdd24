"""What a release would change for users."""
