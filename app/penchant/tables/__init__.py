"""Every file, feed and query becomes typed batches here. Start at `reader.open_table`."""
