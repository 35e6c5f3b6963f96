"""What there is: shapes, patterns, the lifecycle, and the catalogue of requests and events."""
