import json
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from simulated import curved, houses
from sklearn import linear_model

import leastwise as lw
from leastwise.store import file

ROWS = houses(70, seed=3)


def rewritten(path, change):
    """A file with good checksums, whose manifest and arrays have been changed."""
    with zipfile.ZipFile(path) as archive:
        manifest, arrays = json.loads(archive.read(file.MANIFEST)), bytearray(archive.read(file.ARRAYS))
    change(manifest, arrays)
    with zipfile.ZipFile(path.with_name("changed.lwm"), "w") as archive:
        archive.writestr(file.MANIFEST, json.dumps(manifest))
        archive.writestr(file.ARRAYS, bytes(arrays))
    return path.with_name("changed.lwm")


@pytest.fixture
def tree_file(tmp_path):
    lw.save(lw.DecisionTreeRegressor(max_depth=3).fit(*curved()), tmp_path / "m.lwm")
    return tmp_path / "m.lwm"


@pytest.mark.parametrize(("field", "value"), [("left", 10**6), ("left", 0), ("left", -1), ("test", 99)])
def test_an_index_out_of_range_is_refused(tree_file, field, value):
    def change(manifest, arrays):
        [forest] = [one for one in manifest["objects"] if one["kind"] == "Forest"]
        np.frombuffer(arrays, np.int32, 1, forest["fields"][field]["array"])[0] = value

    with pytest.raises(lw.ModelFileError, match="inconsistent tree"):
        lw.load(rewritten(tree_file, change))


def test_other_versions_kinds_and_sizes_are_refused(tree_file, monkeypatch):
    with pytest.raises(lw.ModelFileError, match="version 99"):
        lw.load(rewritten(tree_file, lambda manifest, _: manifest.update(version=99)))
    with pytest.raises(lw.ModelFileError, match="unknown kind"):
        lw.load(rewritten(tree_file, lambda manifest, _: manifest["objects"][0].update(kind="os.system")))
    monkeypatch.setitem(file.MOST_BYTES, file.ARRAYS, 100)
    with pytest.raises(lw.ModelFileError, match="limit"):
        lw.load(tree_file)


def test_damage_is_refused_or_changes_nothing(tmp_path):
    model, path, random = (
        lw.compare(houses(60), "price", method="tree").model,
        tmp_path / "m.lwm",
        np.random.default_rng(0),
    )
    lw.save(model, path)
    whole, refused = path.read_bytes(), 0
    for trial in range(600):
        # A third of the changes fall on the archive's directory, which no checksum covers.
        damaged, at = bytearray(whole), random.integers(len(whole) - 150 if trial % 3 == 0 else 0, len(whole))
        damaged[at] ^= 1 << random.integers(8)
        path.write_bytes(damaged[:at] if trial % 10 == 0 else damaged)
        try:
            assert_array_equal(lw.load(path).predict(ROWS), model.predict(ROWS))
        except lw.ModelFileError:
            refused += 1
    assert refused > 450


@pytest.mark.parametrize(
    "method", ["polynomial", "knn", "local", "isotonic", "model-tree", "boosting", "mlp", "kernel", "rough-kernel"]
)
def test_nonsense_with_good_checksums_never_crashes(tmp_path, method):
    lw.save(lw.compare(houses(120), "price", method=method, effort="quick").model, tmp_path / "m.lwm")
    random, refused = np.random.default_rng(0), 0

    def change(manifest, arrays):
        fields = [
            value
            for entry in manifest["objects"]
            for value in entry["fields"].values()
            if isinstance(value, dict) and value.get("shape") and "array" in value
        ]
        array = fields[random.integers(len(fields))]
        if array["dtype"] == "int32" and np.prod(array["shape"]):
            np.frombuffer(arrays, np.int32, np.prod(array["shape"]), array["array"])[
                random.integers(np.prod(array["shape"]))
            ] = random.choice([-1, 3, 2**31 - 1])
        else:
            array["shape"][random.integers(len(array["shape"]))] += int(random.choice([-1, 1]))

    for _ in range(80):
        try:
            with np.errstate(all="ignore"):
                assert len(lw.load(rewritten(tmp_path / "m.lwm", change)).predict_table(ROWS)) == len(ROWS)
        except lw.InputError:
            refused += 1
    assert refused > 50


@pytest.mark.parametrize("model", [linear_model.Ridge(), lw.BaggingRegressor(linear_model.Ridge())], ids=repr)
def test_a_foreign_estimator_is_refused_by_name(tmp_path, model):
    with pytest.raises(lw.InputError, match="Ridge from sklearn"):
        lw.save(model.fit(*curved()), tmp_path / "m.lwm")
    assert not list(tmp_path.iterdir())
