"""The main job on simulated tables with text."""

import uuid
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import leastwise as lw
from leastwise.features.categories import TargetEncoding
from leastwise.table.columns.terms import bags_of
from leastwise.workflow import loading

FILLERS = [first + second for first in ("ba", "ko", "mi", "tu", "ze", "lo") for second in ("ran", "dil", "pos", "vek")]
RANKS = {"junior": 0, "assistant": 10, "senior": 40, "chief": 90}
SECRET = "quixotrambulant"


def adverts(n, seed=0):
    random = np.random.default_rng(seed)
    has_sea, has_damp = random.random((2, n)) < 0.3
    cells = [
        " ".join(random.permutation([*random.choice(FILLERS, 6), *["seafront"] * int(sea), *["damp"] * int(damp)]))
        for sea, damp in zip(has_sea, has_damp, strict=True)
    ]
    area = random.uniform(30, 90, n)
    return pd.DataFrame(
        {"advert": cells, "area": area, "y": area + 60 * has_sea - 40 * has_damp + random.normal(size=n)}
    )


def staff(n):
    random = np.random.default_rng(0)
    ranks = random.choice(list(RANKS), n)
    titles = [f"{rank} {job}" for rank, job in zip(ranks, random.choice(FILLERS, n), strict=True)]
    titles[0] = f"chief {SECRET}"
    y = np.array([RANKS[rank] for rank in ranks]) + random.normal(size=n)
    return pd.DataFrame({"title": titles, "age": random.normal(size=n), "y": y + 25 * (np.arange(n) == 0)})


@pytest.fixture(scope="module")
def result():
    table = adverts(400)
    table.loc[0, "advert"] += f" {SECRET}"
    table.loc[0, "y"] += 60
    return lw.compare(table, "y", effort="quick")


def test_words_are_found_and_used(result):
    new = adverts(200, seed=1)
    assert lw.metrics.r2(new.y, result.model.predict(new)) > 0.9


def test_a_prediction_does_not_depend_on_its_batch(result):
    new = adverts(5, seed=1)
    assert_allclose([result.model.predict(new[k : k + 1])[0] for k in range(5)], result.model.predict(new), rtol=1e-6)


def test_new_text_is_no_extrapolation(result):
    assert not result.model.predict_table(adverts(50, seed=1)).extrapolates.str.contains("advert").any()


def test_an_explanation_names_the_telling_words(result):
    [found] = result.model.explain({"advert": ["Baran, SEAFRONT kodil damp mipos tuvek zeran"], "area": [50]})
    assert list(found.words["advert"])[:2] == ["seafront", "damp"]
    assert found.words["advert"]["damp"] < 0 < found.words["advert"]["seafront"]
    assert found.reference + sum(found.contributions.values()) == pytest.approx(found.prediction)
    assert "seafront +" in repr(found)


def test_the_report_names_common_words_only(result, tmp_path):
    result.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "seafront (+" in page
    assert SECRET not in page


def test_the_report_names_no_rare_level(tmp_path):
    lw.compare(staff(500), "y", text="title", method="ridge").report(tmp_path / "report.html")
    assert SECRET not in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_an_unseen_level_is_judged_by_its_words():
    model = lw.compare(staff(300), "y", effort="quick").model
    new = model.predict_table(pd.DataFrame({"title": ["Chief Gardener", "Junior Gardener"], "age": [0, 0]}))
    assert new.prediction[0] - new.prediction[1] > 40
    assert new.extrapolates.str.contains("title (unseen)", regex=False).all()


def test_no_rows_keeps_nothing_rare(tmp_path):
    table = staff(500)
    table.loc[:3, "title"] = f"chief {SECRET}"
    model = lw.compare(table, "y", no_rows=True, method="ridge").model
    lw.save(model, tmp_path / "model.lwm")
    assert SECRET not in zipfile.Path(tmp_path / "model.lwm", "manifest.json").read_text()
    [lexicon] = model.blend.members[0].encoder.builders[0].lexicons
    word, _ = bags_of(pa.array([SECRET]), with_pieces=False).terms
    assert word not in lexicon.terms


@pytest.mark.parametrize("options", [{"method": "ridge"}, {"method": "tree"}, {"effort": "quick", "metric": "mae"}])
def test_text_alone_is_enough(options):
    table = adverts(300)
    table = table.assign(y=table.y - table.area).drop(columns="area")
    assert lw.compare(table, "y", **options).estimate.r2 > 0.8


def test_noise_is_not_learned():
    table = adverts(500).assign(title=staff(500).title, y=np.random.default_rng(5).normal(size=500))
    assert lw.compare(table, "y", text="advert", effort="quick").estimate.r2 < 0.02


def test_text_that_does_not_help_is_not_asked_for():
    table = adverts(200).assign(y=lambda table: 3 * table.area)
    model = lw.compare(table, "y", effort="quick").model
    assert "advert" in model.summary.left_out
    assert_allclose(model.predict({"area": [50]}), 150)
    assert list(model.explain({"area": [50]})[0].contributions) == ["area"]
    assert lw.evaluate(model, table[["area", "y"]]).r2 > 0.99


@pytest.mark.parametrize(
    "write", ["Order {}".format, "AB-{} X".format, "u{}@example.org".format, lambda k: uuid.UUID(int=k**15).hex]
)
def test_ids_are_not_text(write):
    table = adverts(200).assign(advert=[write(k) for k in range(200)])
    assert "ID" in lw.compare(table, "y", method="ridge").model.summary.left_out["advert"]


def test_a_streamed_fit_says_that_it_leaves_text_out(monkeypatch):
    monkeypatch.setitem(loading.STREAM_FROM, "linear", 100)
    assert "streamed" in lw.compare(adverts(300), "y", method="ridge").model.summary.left_out["advert"]
    assert lw.compare(adverts(300), "y", method="ridge", text="advert").estimate.r2 > 0.9


@pytest.mark.parametrize("cells", [["a b", "c", "d e", None], [1, 2, 3, 4], ["!", "?!", "-", "+"]])
def test_any_column_can_be_forced(cells):
    model = lw.compare({"x": cells, "y": [1, 2, 4, 8]}, "y", text="x", method="ridge").model
    assert np.isfinite(model.predict({"x": [None, "new"]})).all()


def test_text_has_no_other_role():
    with pytest.raises(lw.InputError, match="read as text"):
        lw.compare(adverts(20), "y", text="advert", drop="advert")


def test_no_rows_keeps_no_word_that_one_long_cell_repeats():
    table = adverts(100)
    table.loc[0, "advert"] = " ".join(SECRET if k % 5000 == 0 else str(k) for k in range(40_000))
    model = lw.compare(table, "y", text="advert", no_rows=True, method="ridge").model
    [lexicon] = model.blend.members[0].encoder.builders[0].lexicons
    word, _ = bags_of(pa.array([SECRET]), with_pieces=False).terms
    assert word not in lexicon.terms


def test_no_rows_keeps_a_category_with_a_few_gaps():
    titles = [f"{rank} {job}" for rank in RANKS for job in FILLERS] * 5 + [None]
    table = {"title": titles, "y": np.random.default_rng(0).normal(size=len(titles))}
    assert lw.compare(table, "y", no_rows=True, method="ridge").model.schema.columns[0].kind == "category"


@pytest.mark.parametrize(("word", "named"), [("Straße", "strasse"), ("κήπος", "κήποσ"), ("समुद्री", "समुद्री")])
def test_a_word_in_any_script_is_named_whole_and_credited_alone(word, named):
    table = adverts(300)
    model = lw.compare(table.assign(advert=table.advert.str.replace("seafront", word)), "y", method="ridge").model
    [found] = model.explain({"advert": [f"baran {word} kodil mipos tuvek zeran lodil"], "area": [50]})
    assert [name for name, effect in found.words["advert"].items() if effect > 20] == [named]


def test_an_empty_text_is_explained_as_missing():
    table = adverts(200)
    [found] = lw.compare(table, "y", method="ridge").model.explain(table[:1].assign(advert=None))
    assert found.values["advert"] == "missing"


def test_an_unknown_word_is_not_telling(result):
    [found] = result.model.explain({"advert": ["zzqx seafront seafrontish"], "area": [50]})
    assert list(found.words["advert"]) == ["seafront"]


def test_an_explanation_says_what_words_are_measured_against(result):
    assert "against this same text without it" in repr(result.model.explain(adverts(1))[0])


def test_a_text_without_a_known_word_is_flagged(result):
    cells = ["zzqx seafrontish", None, "寿司 🍣", "12345", "zzqx damp"]
    flags = result.model.predict_table(pd.DataFrame({"advert": cells, "area": 60})).extrapolates
    assert list(flags) == ["advert (no known word)", "advert (missing)", *["advert (no known word)"] * 2, ""]


def test_an_empty_text_is_ordinary_if_training_had_some():
    table = adverts(200)
    table.loc[:9, "advert"] = None
    model = lw.compare(table, "y", method="ridge").model
    assert not model.predict_table(table[:10]).extrapolates.str.contains("advert").any()


def test_the_words_are_not_blamed_when_the_baseline_is_saved():
    model = lw.compare(adverts(60), "y", text="advert", method="baseline").model
    assert "is the baseline" in model.summary.left_out["advert"]


def test_numbers_that_are_forced_to_be_text_get_a_note():
    notes = lw.compare(adverts(80), "y", text=["advert", "area"], method="ridge").notes
    assert [note.split()[1] for note in notes if "holds only numbers" in note] == ["'area'"]


def test_an_equation_in_topics_is_not_offered_as_easier_to_read():
    table = adverts(300).assign(y=lambda table: table.y + 80 * np.sin(table.area / 4))
    summary = lw.compare(table, "y", text="advert", method=["ridge", "boosting"], folds=3).model.summary
    assert summary.description is None


def test_a_rare_level_is_hidden_however_effects_are_written(monkeypatch, tmp_path):
    def definition(self, feature, columns, had_gaps):
        return [f"{level}=0" for level in reversed(columns[self.sources[feature]].levels)]

    monkeypatch.setattr(TargetEncoding, "definition", definition)
    result = lw.compare(staff(500), "y", text="title", method="ridge")
    assert f"chief {SECRET}=0" in result.model.summary.description.lines
    result.report(tmp_path / "report.html")
    assert SECRET not in (tmp_path / "report.html").read_text(encoding="utf-8")
