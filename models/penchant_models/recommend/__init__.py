"""Personal offers learned from purchases, views or ratings."""
