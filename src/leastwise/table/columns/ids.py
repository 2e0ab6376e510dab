"""Columns that name a row, or who or what it is about."""

import re

import numpy as np

from leastwise.runtime.arrays import Array, are_whole

_SUBJECTS = "subject|subj|patient|person|participant|respondent|customer|client|user|member|employee|student|household"
_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid)($|[\W_]))"  # id, person_id, ID of shop
    r"|[a-z](ID|Id)$"  # storeID
    rf"|(?i:^({_SUBJECTS})[\W_]?(id|no|nr|num|number|code)?\.?$)"  # Subject, customer no.
)
# These name the row itself, so they are never taken for an ID with several rows.
_INDEX_NAME = re.compile(r"(?i)^unnamed\b|^(no|nr|#|key|index|idx|row|rownames|serial)\.?$")
# With fewer, the column tells kinds apart, and new ones are not expected.
_LEAST_IDS = 5
# With fewer rows that repeat an earlier row's ID, the repeats cannot sway an estimate.
_LEAST_REPEATED_SHARE = 0.03
_MOST_DISTINCT_SHARE = 1 - _LEAST_REPEATED_SHARE


def is_named_as_id(name: str) -> bool:
    return bool(_ID_NAME.search(name))


def is_named_as_id_or_index(name: str) -> bool:
    return is_named_as_id(name) or bool(_INDEX_NAME.search(name))


def are_repeated_ids(values: Array) -> bool:
    """Whether these numbers or codes stand for many things, with several rows for some."""
    present = values[~np.isnan(values)]
    return are_whole(present) and _LEAST_IDS <= len(np.unique(present)) <= _MOST_DISTINCT_SHARE * len(present)


def are_unique_ids(values: Array) -> bool:
    """Whether every row has a whole number, and nearly every row its own."""
    return are_whole(values) and len(np.unique(values)) > _MOST_DISTINCT_SHARE * len(values)
