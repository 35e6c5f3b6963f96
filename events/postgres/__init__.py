"""The store for teams. Only a project that uses it loads `psycopg`."""
