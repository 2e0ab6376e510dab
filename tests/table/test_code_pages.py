"""Bytes to text."""

import locale

import pytest
from reading import TREES, cells, learn, notes, save, text_of

from leastwise import InputError


def trees_on(*soils):
    return TREES | {"soil": [soils[k % len(soils)] for k in range(20)]}


RUSSIAN = trees_on("глина", "суглинок", "песчаная почва", "чернозём")
FRENCH = trees_on("argile légère", "tourbière", "sablé")
LONG_ASCII = text_of({name: own * 1000 for name, own in TREES.items()})


@pytest.mark.parametrize("word", ["é", "Ø", "5 µm", "£", "€", "20°", "½", "ž", "ы", "土", "🍎", "it’s"])
def test_valid_utf8_is_read_as_utf8(tmp_path, word):
    trees = trees_on(word, *["clay"] * 19)
    assert cells(save(tmp_path / "t.csv", text_of(trees))) == trees


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_unicode_is_read_without_a_note(tmp_path, encoding):
    path = save(tmp_path / "t.csv", text_of(FRENCH).encode(encoding))
    assert cells(path) == FRENCH
    assert learn(path).notes == []


@pytest.mark.parametrize("word", ["£4", "€4", "4 €", "¥4", "4°", "m²", "Åsa", "Größe", "crème", "a – b", "señor"])
def test_signs_from_a_western_spreadsheet(tmp_path, word):
    trees = trees_on(word, "clay")
    assert cells(save(tmp_path / "t.csv", text_of(trees).encode("cp1252"))) == trees


@pytest.mark.parametrize(
    ("encoding", "trees"),
    [
        ("cp1252", FRENCH),
        ("cp932", trees_on("粘土の畑", "さらさらの砂", "ローム層")),
        ("gb18030", trees_on("黏土地区", "沙质土壤", "肥沃的黑土")),
        ("cp949", trees_on("진흙 토양", "모래가 많은 땅", "기름진 밭")),
    ],
)
def test_a_code_page_is_found_and_named(tmp_path, encoding, trees):
    path = save(tmp_path / "t.csv", text_of(trees).encode(encoding))
    assert cells(path) == trees
    assert f"read as {encoding}. If letters look wrong, use --encoding" in notes(learn(path))


def test_the_machine_s_own_code_page_is_found(tmp_path, monkeypatch):
    monkeypatch.setattr(locale, "getencoding", lambda: "cp1251")
    assert cells(save(tmp_path / "t.csv", text_of(RUSSIAN).encode("cp1251"))) == RUSSIAN


@pytest.mark.parametrize("encoding", ["cp1251", "koi8-r", "cp866"])
def test_a_declared_code_page_needs_no_note(tmp_path, encoding):
    path = save(tmp_path / "t.csv", text_of(RUSSIAN).encode(encoding))
    assert cells(path, encoding=encoding) == RUSSIAN
    assert learn(path, encoding=encoding).notes == []


def test_a_name_that_is_not_found_points_to_the_encoding(tmp_path):
    path = save(tmp_path / "t.csv", text_of(TREES).replace("crop", "урожай").encode("cp1251"))
    with pytest.raises(InputError, match=r"no column 'урожай'.*is read as \w+.*--encoding"):
        learn(path, "урожай")


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_accent_may_come_late(tmp_path, encoding):
    path = save(tmp_path / "t.csv", (LONG_ASCII + "3.5,tourbière,40\n").encode(encoding))
    assert cells(path)["soil"][-1] == "tourbière"


@pytest.mark.parametrize("above", ["height,soil,crop\n", LONG_ASCII], ids=["early", "late"])
def test_a_wrongly_declared_encoding_is_refused(tmp_path, above):
    path = save(tmp_path / "t.csv", (above + "3.5,tourbière,40\n").encode("cp1252"))
    with pytest.raises(InputError, match=r"(?i)not utf-8 throughout.*--encoding"):
        cells(path, encoding="utf-8")
