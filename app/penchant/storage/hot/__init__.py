"""The state that is read on every request: in the server's memory, or in Redis."""
