"""What a call will change."""
