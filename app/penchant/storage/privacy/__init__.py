"""Finding, exporting and erasing what is held on one person."""
