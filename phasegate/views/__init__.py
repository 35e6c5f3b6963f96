"""What several doors show alike: the status, the outcome of a request, and the history."""
