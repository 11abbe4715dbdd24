"""What a project declares and holds: its config, targets, matrix and source."""
