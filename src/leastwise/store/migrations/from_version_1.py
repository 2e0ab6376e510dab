"""Version 2 added limits, ceilings, wider intervals and more about how cells are written."""

import math

from leastwise.store.manifest import SavedRecord
from leastwise.store.migrations.editing import add_field, of_kind


def migrate(records: list[SavedRecord]) -> None:
    add_field(records, "Encoder", "limits", None)
    add_field(records, "Blend", "ceiling", math.inf)
    add_field(records, "Intervals", "degrees_of_freedom", None)
    add_field(records, "Intervals", "allows_for_gaps", False)
    add_field(records, "Intervals", "new_ids", ())
    add_field(records, "Summary", "new_id_estimates", {})
    add_field(records, "Schema", "missing", ())
    add_field(records, "Column", "decimal", "point")
    add_field(records, "Column", "currency", "")
    add_field(records, "Column", "missing_codes", ())
    for entry in of_kind(records, "Entry"):
        entry.fields["clearly_worse"] = entry.fields["gap"] > 2 * entry.fields["gap_se"]
