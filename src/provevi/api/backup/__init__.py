"""Copy a store into one file, and bring the copy back."""
