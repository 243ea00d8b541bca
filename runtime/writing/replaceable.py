"""What COPY may replace: data files, and the markers that jobs leave beside them."""

import re

from sqlmr.runtime.sources.delta import LOG
from sqlmr.runtime.sources.detection import split_name
from sqlmr.runtime.sources.files import is_data
from sqlmr.runtime.sources.objects import INCOMPLETE

# A folder that has one of these is a table, whose files only its commits may change.
TABLE_FOLDERS = (LOG, "_sqlmr")
# COPY writes neither to nor under these names.
RESERVED_NAMES = (*TABLE_FOLDERS, "_sqlmr.json", ".git")

_MARKER = re.compile(
    rf"_SUCCESS|_(common_)?metadata|_(started|committed)_\d+|\..+\.crc|\.DS_Store|.+_\$folder\$|{INCOMPLETE}"
)
_HIVE_FILE = re.compile(r"\d{6}_\d+(_copy_\d+)?|part-(\w-)?\d{5}")
_JOB_FILE = re.compile(r"part-\d|data_\d")


def is_replaceable(name: str, format: str) -> bool:
    """Whether a COPY that writes `format` may delete a file of this name.

    Workbooks and `.json` files are as often documents and settings as data. So they count only if a job named them,
    or if they have the format that is being written.
    """
    if _MARKER.fullmatch(name) or _HIVE_FILE.fullmatch(name):
        return True
    own = split_name(name)[1] if is_data(name) else None
    if own == "excel" or name.lower().endswith(".json"):
        return own == format or bool(own and _JOB_FILE.match(name))
    return own is not None
