"""Sessions: each is one piece of work, and says which write gates are open."""
