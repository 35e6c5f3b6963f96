"""Who may say yes: a human, in a terminal or with a key, alone or in a quorum."""
