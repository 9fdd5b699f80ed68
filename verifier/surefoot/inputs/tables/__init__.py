"""Tables of points as people save them: delimited text, xlsx, JSON and JSON Lines."""

from surefoot.inputs.tables.rows import Row, read_rows
from surefoot.inputs.tables.source import Source

__all__ = ["Row", "Source", "read_rows"]
