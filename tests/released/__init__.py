"""What the last release stored, and the tests that it opens."""

from pathlib import Path

RELEASE = Path(__file__).with_name("b5f07b0")
