"""Every limit of size, in one place. Each lies above what a real study needs."""

EXPRESSION_LENGTH = 10_000  # characters in a constraint or a formula
EXPRESSION_DEPTH = 64  # operations nested in one another; a sum of any length counts once

TABLE_BYTES = 200_000_000  # a table's file
TABLE_UNPACKED_BYTES = 1_000_000_000  # a workbook, once unzipped
TABLE_ROWS = 2_000_000  # up to the last one that is filled
TABLE_COLUMNS = 16_384  # as many as a worksheet has
TABLE_CELLS = 20_000_000  # rows times columns, empty cells included
TABLE_TITLE_ROWS = 1_000  # rows above the header
MAGNITUDE = 1e150  # of any number; its square is still a float

LEVELS = 10_000  # levels of one factor
QUANTITIES = 500  # factors in a study, and responses
CONSTRAINTS = 200  # a chain such as 0 <= a <= 1 counts once for each link
DEFINITION_LENGTH = 5_000_000  # characters in study.toml
KEY_PARTS = 64  # in a dotted key of study.toml, such as factors.time.low
BATCH = 100_000  # runs planned at once
MEMBERS = 1_000  # perceptrons in the committee of strategy "qbc"
TRADE_OFF = 200  # settings along a trade-off
REPORT_ROWS = 5_000  # runs in a report's table; it says so when it leaves earlier ones out

BUDGET = 1_000_000  # runs in an unattended study
WORKERS = 10_000  # runs at once
RUN_FILES_BYTES = 200_000_000  # files copied into a run's folder, and those brought back from a cluster
ANSWER_BYTES = 1_000_000  # a simulator's last line of output
REASON_LENGTH = 300  # characters kept of why a run failed
EXPORT_CELLS = 3_000_000  # formulas in an exported workbook's table

UPLOAD_BYTES = 50_000_000  # a file sent to the workbench
GRID_ROWS = 500  # runs in the workbench's grid, and in its preview; it says so when it leaves some out
