"""What a reviewer is shown, in the terminal and in the browser."""
