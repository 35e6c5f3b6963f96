"""git, the working files, and what phasegate keeps beside them."""
