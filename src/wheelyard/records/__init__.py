"""What each step did, stored against the bytes that it did it to."""
