"""What a statement does to a table."""

from enum import Enum


class Operation(Enum):
    """The values are Delta Lake's names for them, which a table's history shows."""

    CREATE = "CREATE TABLE"
    CREATE_AS = "CREATE TABLE AS SELECT"
    REPLACE = "CREATE OR REPLACE TABLE"
    REPLACE_AS = "CREATE OR REPLACE TABLE AS SELECT"
    INSERT = "WRITE Append"  # the second word is the mode, which the history has among the parameters
    OVERWRITE = "WRITE Overwrite"
    UPDATE = "UPDATE"
    DELETE = "DELETE"
    MERGE = "MERGE"
    TRUNCATE = "TRUNCATE"
    ADD_COLUMNS = "ADD COLUMNS"
    DROP_COLUMNS = "DROP COLUMNS"
    RENAME_COLUMN = "RENAME COLUMN"
    CHANGE_COLUMN = "CHANGE COLUMN"
    ADD_CONSTRAINT = "ADD CONSTRAINT"
    DROP_CONSTRAINT = "DROP CONSTRAINT"
    RENAME = "RENAME TABLE"
    RESTORE = "RESTORE"
    OPTIMIZE = "OPTIMIZE"
    REFRESH = "REFRESH"
    VACUUM = "VACUUM"
