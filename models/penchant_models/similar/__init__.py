"""Similar items from a catalogue's text and attributes, for items that have no history."""
