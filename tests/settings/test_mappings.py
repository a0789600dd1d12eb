import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from msemb.errors import MsembError
from msemb.settings.mappings import format_mapping, parse_mapping

TEXTS = st.text("ab1 é,:=-{}\"'\n", max_size=5)


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.dictionaries(TEXTS, TEXTS, max_size=3))
def test_parse_mapping_inverts_format_mapping(mapping):
    assert parse_mapping("names", format_mapping(mapping)) == mapping


@pytest.mark.parametrize("text", ["{a b:x y,c:it's}", " a b = x y , c: it's ", "{'a b': 'x y', \"c\": \"it's\"}"])
def test_parse_mapping_accepts_typed_variants(text):
    assert parse_mapping("names", text) == {"a b": "x y", "c": "it's"}


@pytest.mark.parametrize("text", ["{a}", "{a:x,y}", "{a:x,'a':y}", '{a:"x}', "{:x}"])
def test_parse_mapping_rejects_malformed_text(text):
    with pytest.raises(MsembError, match="names="):
        parse_mapping("names", text)
