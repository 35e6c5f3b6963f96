"""The command line. `main` says which file has each command, and loads only that one."""
