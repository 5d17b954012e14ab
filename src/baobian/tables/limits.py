"""Size limits of tables and models, which docs/limits.md lists, and batch sizes that bound memory use."""

MAX_ROW_CHARACTERS = 10_000_000
MAX_COLUMNS = 16_384  # Excel's limit.
MAX_CLASSES = 1_000
MAX_MODEL_BYTES = 8_000_000_000
MAX_MODEL_HEADER_BYTES = 30_000_000
MAX_JSON_DEPTH = 100
MAX_JSON_ARRAY_CHARACTERS = 100_000_000
MAX_JSON_ARRAY_VALUES = 10_000_000
MAX_WORKBOOK_FILE_BYTES = 400_000_000
MAX_WORKBOOK_UNCOMPRESSED_BYTES = 1_000_000_000
MAX_WORKBOOK_CELLS = 25_000_000
MAX_XLSX_ROWS = 1_048_576
MAX_XLSX_CELL_CHARACTERS = 32_767

BLOCK_BYTES = 1 << 18  # Small enough that a batch fits in the CPU cache.
BATCH_ROWS = 20_000
BATCH_CELLS = 500_000
PARQUET_BATCH_BYTES = 1 << 23
PARQUET_ROW_GROUP_BYTES = 1 << 25
SAMPLE_ROWS = 1_000  # Rows used for header and column detection.


def compute_rows_per_batch(column_count: int) -> int:
    """Return the largest row count, at least 1, within `BATCH_ROWS` and `BATCH_CELLS`."""
    return max(1, min(BATCH_ROWS, BATCH_CELLS // max(column_count, 1)))
