"""Reviewing: the sheet and the queue, which the terminal shows too, and the page in the browser."""
