"""Who is a human, and their signatures."""
