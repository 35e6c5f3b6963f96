"""Where the rules meet the disk, the clock, git and the store."""
