"""What came of the decisions."""
