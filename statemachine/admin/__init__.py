"""Looking after stores: repairing one, moving a log, and setting a server up."""
