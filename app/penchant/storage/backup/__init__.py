"""A whole database, out to one file and back."""
