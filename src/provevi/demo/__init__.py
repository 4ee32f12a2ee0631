"""A made-up history in a throwaway store, to look at before anything is recorded."""
