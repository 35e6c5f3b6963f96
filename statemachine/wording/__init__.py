"""What people and agents are told."""
