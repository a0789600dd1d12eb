import subprocess
import sys
from xml.sax.saxutils import escape

import pytest

from msemb.corpus.documents import iter_source_records
from msemb.corpus.formats import wikitext, workers
from tests.corpus.reference import format_corpus

NAMESPACES = wikitext.Namespaces.from_local_names(["Datei"], ["Kategorie"])
UNGUARDED_SCRIPT = """
import operator, multiprocessing
from msemb.corpus.formats import workers
workers._count_workers = lambda: 2
multiprocessing.current_process().daemon = True
print(list(workers.map_in_subprocesses(operator.neg, zip(range(20)))))
"""


def build_dump(markup):
    return f"""<mediawiki><siteinfo><namespaces><namespace key="0" /><namespace key="6">Datei</namespace>
<namespace key="14">Kategorie</namespace></namespaces></siteinfo><page><title>Teich</title><ns>0</ns><id>1</id>
<revision><id>2</id><text>{escape(markup)}</text></revision></page></mediawiki>"""


def test_mediawiki_dump_keeps_prose_and_drops_local_namespaces(read_content):
    markup = """Bei <10 ppm steht der Reiher.

Bei >2 Metern. Mit <nowiki>{{</nowiki> friert er im Winter.
[[Datei:Teich|mini|links|hochkant=1.2]] [[Kategorie:Gewässer]]"""
    expected = "bei 10 ppm steht der reiher | bei 2 metern mit friert er im winter ¶"
    assert format_corpus(read_content(build_dump(markup), "dump.xml")) == expected


def test_mediawiki_article_has_page_fields_as_metadata(write_file):
    ((_, record),) = iter_source_records([write_file(build_dump("a b"))])
    assert record.metadata == {"title": "Teich", "id": "1"}


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("a {{b|c={{d}}}} [[e|f]]s [[g]] &amp; [https://example.org h] https://example.org", "a fs g & h"),
        ("a<ref name=x>b ''c</ref><ref name=x /> <math>x</math><!-- [[d -->e<br>f __NOTOC__", "a e f"),
        ("[[Bild:a.JPG|mini|Ein [[Teich|See]] im Winter]] [[fr:Étang]]", "Ein See im Winter"),
        ('a\n{| class="x"\n|-\n| b || c\n|}\nd', "a d"),
        ("a\n{|\n" + "|-\n| [[b]]\n" * 300 + "|}\nd", "a d"),
        ("<div>" + "[[b|a]] " * 300 + "</div>", " ".join("a" * 300)),
        ("a {{ b [[c]] d", "a b c d"),
        ("== a ==\n* b\n; c : d", "a b c d"),
    ],
    ids=range(8),
)
def test_strip_markup_gives_prose(markup, expected):
    assert " ".join(wikitext.strip_markup(markup, NAMESPACES).split()) == expected


@pytest.mark.parametrize(
    "opener", ["{{a|", "[[a|", "<b>", "<!--", "{|\n", "[http://a ", "<a b='", "=a", "{{a|[[b|}}]]"]
)
def test_strip_markup_unbalanced_constructs_are_parsed_in_bounded_pieces(opener):
    assert max(piece.count(opener) for piece in wikitext._iter_pieces(opener * 3000)) <= 201


def test_map_in_subprocesses_from_unguarded_daemon_script_keeps_order(tmp_path):
    (tmp_path / "script.py").write_text(UNGUARDED_SCRIPT)
    result = subprocess.run([sys.executable, tmp_path / "script.py"], capture_output=True, text=True, check=True)
    assert (result.stdout, result.stderr) == (f"{[-number for number in range(20)]}\n", "")


def test_count_workers_under_cpu_limit_uses_the_limit(monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # joblib treats it as it does a cgroup quota.
    assert workers._count_workers() == 1
