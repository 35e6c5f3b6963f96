"""What a run showed."""
