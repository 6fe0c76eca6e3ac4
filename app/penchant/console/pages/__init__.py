"""The console's routes. Work that needs Polars or Numba goes to the server's pool of processes."""
