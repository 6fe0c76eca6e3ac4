"""What the text of a column means: as text, ids, flags, numbers or dates."""
