"""The sizes past which a table is refused. docs/limits.md states them."""

MIB = 1 << 20

MAX_COLUMNS = 20_000
MAX_LINE_BYTES = 16 * MIB
MAX_JSON_DEPTH = 64
MAX_EXPANSION = 500
"""How many times its own size a compressed file may unpack to, once it is past `FREE_EXPANSION_BYTES`."""
FREE_EXPANSION_BYTES = 64 * MIB
MAX_SHEET_CELLS = 100_000_000
"""A sheet is held in memory whole, from its first cell to its last."""
