"""Users' files as tables."""

import pytest

from emovote.data.formats.opening import open_table
from emovote.runtime.errors import EmovoteError


def read(path, content, **options):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    table = open_table(path, path.name, **options)
    return [table.header, *(cells for _, cells in table.rows())]


SPANISH = ["¿Por qué no llegó él?", "¡Qué día más bonito!", "L´Hospitalet me dio alegría"]
GERMAN = ["Schöne Grüße aus München", "Ich ärgere mich über die Verspätung", "Das wäre süß"]


@pytest.mark.parametrize(
    ("texts", "saved", "given"),
    [
        (SPANISH, "cp1252", ""),
        (GERMAN, "mac-roman", ""),
        (["5 € für Œuvres"], "iso8859-15", "Latin9"),
        (SPANISH, "utf-8-sig", "utf-8"),
        (SPANISH, "utf-16", "utf-16-le"),
        (["plain"], "ascii", "cp1252"),
    ],
)
def test_an_encoding_is_guessed_or_given(tmp_path, texts, saved, given):
    content = "\n".join(["text", *texts]).encode(saved)
    assert read(tmp_path / "a.csv", content, encoding=given) == [[t] for t in ["text", *texts]]


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
@pytest.mark.parametrize(
    ("saved", "given", "message"),
    [
        ("utf-8", "klingon", "--encoding klingon is unknown"),
        ("utf-8", "hex", "--encoding hex is unknown"),
        ("utf-8", "cp1252", "is in utf-8, not cp1252"),
        ("utf-16", "latin-1", "is in utf-16, not latin-1"),
        ("cp1252", "utf-8", "is not all in utf-8.*--encoding"),
    ],
)
def test_a_wrong_encoding_is_named(tmp_path, name, saved, given, message):
    with pytest.raises(EmovoteError, match=message):
        read(tmp_path / name, f'{{"text": "{SPANISH[0]}"}}'.encode(saved), encoding=given)
