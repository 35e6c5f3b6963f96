"""A file per host. No host's field name appears anywhere else."""
