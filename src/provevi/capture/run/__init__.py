"""What one `provevi run` keeps on disk, and how that is recorded."""
