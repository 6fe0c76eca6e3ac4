"""What forms send, as the values that operations take, and those values as the fields of a form."""
