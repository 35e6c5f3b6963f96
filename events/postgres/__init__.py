"""The store for teams. It needs `psycopg`, which is optional, so other code reaches all of it through a `Server`."""
