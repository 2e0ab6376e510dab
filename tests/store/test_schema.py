"""The model file's schema, and how it changes."""

import json
import pkgutil
from dataclasses import dataclass, fields, is_dataclass
from importlib import import_module
from pathlib import Path

import pytest
from numpy.testing import assert_array_equal
from simulated import curved, frame

import leastwise as lw
from leastwise.estimators.saving import saved_attributes
from leastwise.model.description import Description
from leastwise.runtime.stored import Stored
from leastwise.store import migrations
from leastwise.store.migrations.editing import add_field

PINNED = Path(__file__).with_name("schema.json")
TABLE = frame(*curved(60))


def present_schema():
    for module in pkgutil.walk_packages(lw.__path__, "leastwise."):
        if module.name != "leastwise.__main__":
            import_module(module.name)
    own = [kind for kind in Stored.kinds.values() if kind.__module__.startswith("leastwise.") and is_dataclass(kind)]
    estimators = [name for name in lw.__all__ if hasattr(getattr(lw, name), "fit")]
    return {
        "version": migrations.present_version(),
        "kinds": {kind.__name__: " ".join(field.name for field in fields(kind)) for kind in own},
        "estimators": {name: " ".join(sorted(saved_attributes(getattr(lw, name)))) for name in estimators},
    }


def test_the_schema_changes_only_on_purpose():
    """Once a version is released, any change needs the next one.

    To pin the schema again: PYTHONPATH=tests python tests/store/test_schema.py
    """
    assert present_schema() == json.loads(PINNED.read_text())


@pytest.fixture
def old_file(tmp_path):
    model = lw.compare(TABLE, "y", method="linear").model
    lw.save(model, tmp_path / "old.lwm")
    return tmp_path / "old.lwm"


def let_description_grow(monkeypatch, **default):
    """As a later release would, it gains the field `language`."""
    body = {"__annotations__": {"language": str}, "__module__": Description.__module__, **default}
    monkeypatch.setitem(Stored.kinds, "Description", Description)
    dataclass(frozen=True, kw_only=True)(type("Description", (Description,), body))


def test_a_migration_adds_a_field(old_file, monkeypatch):
    before = lw.load(old_file)
    let_description_grow(monkeypatch)
    with pytest.raises(lw.ModelFileError, match="without a valid 'language'"):
        lw.load(old_file)

    def add_language(records):
        add_field(records, "Description", "language", "English")

    monkeypatch.setattr(migrations, "MIGRATIONS", [*migrations.MIGRATIONS, add_language])
    after = lw.load(old_file)
    assert after.summary.description.language == "English"
    assert_array_equal(after.predict(TABLE), before.predict(TABLE))


def test_a_new_field_with_a_default_needs_no_migration(old_file, monkeypatch):
    let_description_grow(monkeypatch, language="English")
    assert lw.load(old_file).summary.description.language == "English"


def test_two_kinds_cannot_share_a_name():
    with pytest.raises(TypeError, match="could not tell Description"):
        type("Description", (Stored,), {})


if __name__ == "__main__":
    PINNED.write_text(json.dumps(present_schema(), indent=1, sort_keys=True) + "\n")
