"""The agent's side: a host's payload becomes a request, and the answer becomes its reply."""
