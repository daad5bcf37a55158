"""Reading and writing users' tables. Nothing here knows what a study is."""

from sondage.tables.cells import FAILED
from sondage.tables.names import Column
from sondage.tables.read import Source, read_sheets, read_table
from sondage.tables.table import Table
from sondage.tables.write import Heading, check_writable, csv_text, table_bytes, write_file

__all__ = [
    "FAILED",
    "Column",
    "Heading",
    "Source",
    "Table",
    "check_writable",
    "csv_text",
    "read_sheets",
    "read_table",
    "table_bytes",
    "write_file",
]
