"""Approvals: who said yes to which change. The ledger holds them, and the judge answers from it."""
