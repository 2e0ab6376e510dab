"""Columns that name who or what a row is about, where each has several rows."""

import re

import numpy as np

from leastwise.runtime.arrays import Array

_SUBJECTS = "subject|subj|patient|person|participant|respondent|customer|client|user|member|employee|student|household"
_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid)($|[\W_]))"  # id, person_id, ID of shop
    r"|[a-z](ID|Id)$"  # storeID
    rf"|(?i:^({_SUBJECTS})[\W_]?(id|no|nr|num|number|code)?\.?$)"  # Subject, customer no.
)
# With fewer, the column tells kinds apart, and new ones are not expected.
_LEAST_IDS = 5
# With fewer rows that repeat an earlier row's ID, the repeats cannot sway an estimate.
_LEAST_REPEATED_SHARE = 0.03


def is_named_as_id(name: str) -> bool:
    return bool(_NAME.search(name))


def are_repeated_ids(values: Array) -> bool:
    """Whether these numbers or codes stand for many things, with several rows for some."""
    present = values[~np.isnan(values)]
    count = len(np.unique(present))
    are_whole = bool((present % 1 == 0).all())
    return are_whole and _LEAST_IDS <= count <= (1 - _LEAST_REPEATED_SHARE) * len(present)
