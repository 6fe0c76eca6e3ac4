"""Each kind of file, and a query, as a `Source`: column names, and batches of cells that have no settled type yet."""
