"""Size limits, which are checked before memory is allocated."""

MAX_FILE_BYTES = 500 * 2**20
MAX_ROW_COUNT = 5_000_000
MAX_COLUMN_COUNT = 500
MAX_STATE_COUNT = 200
MAX_CPT_CELL_COUNT = 1_000_000
MAX_INFERENCE_BYTES = 2 * 2**30
