"""What follows from what. Nothing here reads a file, a clock or a sentence."""
