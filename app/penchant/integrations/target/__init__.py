"""Adobe Target: standing in for its decision server, and feeding a real account."""
