import pytest

from stattree import messages
from stattree.locale import catalogues


@pytest.mark.parametrize("language", messages.languages()[1:])
def test_every_message_is_translated_with_the_same_placeholders(language):
    assert catalogues.faults(language) == [], "`python -m stattree.locale` lists these."


def test_a_missing_message_and_a_wrong_placeholder_are_found(tmp_path, monkeypatch):
    (tmp_path / "locale").mkdir()
    source = 'say("Rows")\nsay("{a} of {b}", a=say_count("one row", "{count} rows", 2), b=3)\n'
    (tmp_path / "words.py").write_text(source)
    monkeypatch.setattr(catalogues, "CATALOGUES", tmp_path / "locale")
    catalogues.update("ja")
    path = tmp_path / "locale" / "ja.po"
    text = path.read_text(encoding="utf-8")
    text = text.replace('"Rows"\nmsgstr ""', '"Rows"\nmsgstr "件数"')
    path.write_text(text.replace('{b}"\nmsgstr ""', '{b}"\nmsgstr "{a}"'), encoding="utf-8")
    assert catalogues.faults("ja") == [
        "placeholders differ: '{a} of {b}'",
        "missing: '{count} rows' (words.py)",
    ]
