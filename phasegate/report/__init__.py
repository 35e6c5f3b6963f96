"""The report for auditors: what became of each approval in some logs."""
