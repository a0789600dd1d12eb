"""Markup formats, archives, and files that are not part of a corpus."""

import bz2
import io
import json
import re
import sys
import tarfile
import zipfile

import pytest

from msemb.corpus import Tokenizer, read_corpus
from msemb.corpus.documents import iter_source_records
from msemb.errors import MsembError
from msemb.files import open_binary
from tests.corpus.reference import format_corpus

SENTENCES = ["The heron stood by the bank.", "The baker paid it back."]
LINES = "the heron stood by the bank | the baker paid it back ¶"
DOCUMENTS = LINES.replace("|", "¶")
FORMS = [sentence.replace(".", " .").split() for sentence in SENTENCES]
CONLLU = "# newdoc id = d1\n" + "".join(
    f"# sent_id = s{number}\n# text = ignored\n"
    + "".join(f"{index}\t{form}\tlemma\tNOUN\tNN\tNumber=Sing\t0\tdet\t_\t_\n" for index, form in enumerate(forms, 1))
    + "\n"
    for number, forms in enumerate(FORMS)
)
TAGGED_SENTENCES = ["".join(f"{form}\tNN\tlemma\n" for form in forms) for forms in FORMS]
VERTICAL = '<doc id="1" year="1961">\n' + "".join(f"<s>\n{lines}</s>\n" for lines in TAGGED_SENTENCES) + "</doc>\n"
WIKIEXTRACTOR = "".join(
    f'<doc id="1" url="https://example.org/wiki?curid=1" title="A &amp; B">\nA & B\n\n{sentence}\n\n</doc>\n'
    for sentence in SENTENCES
)
WIKIEXTRACTOR_JSON = "".join(
    json.dumps({"url": "https://example.org/wiki?curid=1", "title": "T", "text": f"T\n\n{text}"}) + "\n"
    for text in (SENTENCES[0].replace("bank", '&lt;a href="Bank%20x"&gt;bank&lt;/a&gt;'), SENTENCES[1])
)
HTML = """<!DOCTYPE html><html><head><title>Birds</title><style>p { color: red }</style>
<script>if (a < b) document.write("<p>x</p>")</script><body><!-- comment -->
<p class="x">&lsquo;The <b>h</b>eron stood
by the&nbsp;bank.<p>The baker<img alt="photo">paid it back.</p></body></html>"""
TEI = """<?xml version="1.0"?><TEI><teiHeader><title>Birds</title></teiHeader><text>
<s><w pos="DT">The</w><w>heron</w> stood by the <hi>b</hi>ank.</s><s>The baker paid it back.</s></text></TEI>"""
SRT = """1
00:00:02,000 --> 00:00:03,500
{\\an8}<i>The heron stood
by the bank.</i>

2
00:00:04,000 --> 00:00:05,500
<font color="red">The baker paid it back.</font>
"""
VTT = """WEBVTT
Kind: captions

NOTE a comment

intro
00:02.000 --> 00:03.500 align:start
<v Ann>The<00:02.500><c> heron</c> stood by the&nbsp;bank.

00:04.000 --> 00:05.500
The heron stood by the&nbsp;bank.
The baker paid it back.
"""
EXAMPLES = {
    "conllu": (CONLLU, LINES),
    "vertical": (VERTICAL, LINES),
    "bare-vertical": (VERTICAL.replace("\tNN\tlemma", ""), LINES),
    "tagger-output": ("".join(TAGGED_SENTENCES), LINES),
    "wikiextractor": (WIKIEXTRACTOR, DOCUMENTS),
    "wikiextractor-json": (WIKIEXTRACTOR_JSON, DOCUMENTS),
    "html": (HTML, LINES),
    "tei": (TEI, LINES),
    "srt": (SRT, LINES),
    "vtt": (VTT, LINES),
    "numbered": (f"1\t{SENTENCES[0]}\n2\t{SENTENCES[1]}\n", LINES),
    "object-array": (json.dumps([{"text": text} for text in SENTENCES], indent=1), DOCUMENTS),
    "string-array": (json.dumps(SENTENCES), DOCUMENTS),
    "token-array": (json.dumps([forms[:-1] for forms in FORMS]), DOCUMENTS),
    "indented-objects": ("\n".join(json.dumps({"text": text}, indent=1) for text in SENTENCES), DOCUMENTS),
    "token-fields": ("\n".join(json.dumps({"text": forms[:-1]}) for forms in FORMS), DOCUMENTS),
    "token-lines": ("\n".join(json.dumps(forms[:-1]) for forms in FORMS), DOCUMENTS),
}


def write_archive(path, members):
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in members.items():
                archive.writestr(name, content)
        return path
    compression = {".tar": "", ".tgz": "gz"}.get(path.suffix, path.suffix[1:])
    with tarfile.open(path, f"w:{compression}") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return path


@pytest.mark.parametrize(("mark", "newline"), [("", "\n"), ("\ufeff", "\r\n"), ("", "\r")])
@pytest.mark.parametrize("name", EXAMPLES)
def test_read_corpus_markup_without_suffix_gives_text_and_passages(read_content, name, mark, newline):
    content, expected = EXAMPLES[name]
    corpus = read_content(mark + content.replace("\n", newline), "corpus", unit="auto")
    assert format_corpus(corpus) == expected
    assert corpus.passages([1], width=1)[0].left.endswith("The ")


@pytest.mark.parametrize(
    "text",
    [
        "<p> is the tag for a paragraph\nand <b> is for bold",
        "<s> the heron stood </s>\n<s> by the bank </s>\n",
        "<preface>\nThe heron stood by the bank.\nThe baker paid it back.\n",
        '["Hello," he said] and left\nthe bank',
        "[1] The heron stood\n[2] by the bank",
        "{The heron} stood\nby the bank",
        "1\nThe heron stood at 00:00:02,000 --> later\n",
        "1\tThe heron stood\nby the bank\n2\tThe baker\n",
        "1961 was a year\n1962 was another\n",
        "# A heading\n1 The heron stood by the bank\n",
        "WEBVTT is a format\nfor subtitles",
        "PAR1 is a receptor\nin platelets",
        "the\theron\nby\tthe\nriver\tbank\nthe\tbaker\npaid\tit\n",
    ],
)
def test_read_corpus_prose_that_resembles_markup_is_plain_text(read_content, text):
    assert read_content(text).fingerprint == read_corpus(iter(text.splitlines()), Tokenizer()).fingerprint


def test_conllu_multiword_token_gives_surface_form_once(read_content):
    rows = [("1", "vamos"), ("2-3", "al"), ("2", "a"), ("3", "el"), ("3.1", "elided"), ("4", "mar")]
    assert format_corpus(read_content("".join("\t".join([*row, *"_" * 8]) + "\n" for row in rows))) == "vamos al mar ¶"


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (CONLLU, {"newdoc id": "d1", "sent_id": "s1"}),
        (VERTICAL, {"id": "1", "year": "1961"}),
        (WIKIEXTRACTOR, {"id": "1", "url": "https://example.org/wiki?curid=1", "title": "A & B"}),
        (HTML, {"title": "Birds"}),
        (SRT, {"start": "00:00:04,000", "end": "00:00:05,500"}),
    ],
    ids=range(5),
)
def test_iter_source_records_markup_gives_document_attributes(write_file, content, expected):
    assert list(iter_source_records([write_file(content)]))[-1][1].metadata == expected


def test_parquet_rows_give_text_and_metadata(tmp_path):
    pyarrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    path = tmp_path / "a.parquet"
    parquet.write_table(pyarrow.table({"body": [*SENTENCES, None], "year": [1, 2, 3]}), path)
    assert format_corpus(read_corpus(path, Tokenizer(), text_field="body")) == DOCUMENTS
    assert [record.metadata["year"] for _, record in iter_source_records([path], text_field="body")] == [1, 2, 3]
    with pytest.raises(MsembError, match='text_field= to one of "body", "year"'):
        read_corpus(path, Tokenizer())
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(MsembError, match="not a valid Parquet file"):
        read_corpus(path, Tokenizer(), text_field="body")


def test_parquet_without_pyarrow_raises_with_install_command(read_content, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(MsembError, match=r"pip install pyarrow"):
        read_content(b"PAR1\x15\x04", "a.parquet")


@pytest.mark.parametrize("suffix", ["zip", "tar", "tgz", "tar.gz", "tar.bz2", "tar.xz", "tar.zst"])
def test_archive_members_are_read_by_their_own_formats(tmp_path, suffix):
    members = {
        "a/1.txt.bz2": bz2.compress(SENTENCES[0].encode()),
        "a/2.csv": f"text\n{SENTENCES[1]}".encode(),
        "a/eng_news_2020_10K-words.txt": b"1\tthe\t3\n",
        "__MACOSX/a/._2.csv": bytes(20),
    }
    path = write_archive(tmp_path / f"texts.{suffix}", members)
    corpus = read_corpus(path, Tokenizer())
    assert format_corpus(corpus) == DOCUMENTS
    (passage,) = corpus.passages([8])
    assert passage.file.endswith(f"texts.{suffix}/a/2.csv") and passage[1:4] == (2, "The ", "baker")
    with pytest.raises(MsembError, match=r"one file, found a/1.txt.bz2, a/2.csv"), open_binary(path):
        pass
    path.write_bytes(path.read_bytes()[: 520 if suffix == "tar" else -10])
    with pytest.raises(MsembError, match="truncated or corrupt"):
        read_corpus(path, Tokenizer())


@pytest.mark.parametrize("name", ["a.bin.zip", "a.bin.tar.gz"])
def test_open_binary_archive_of_one_file_gives_its_bytes(tmp_path, name):
    with open_binary(write_archive(tmp_path / name, {"a.bin": bytes(range(256))})) as file:
        assert file.read() == bytes(range(256))


def test_read_corpus_word_document_is_refused_by_name(read_content):
    with pytest.raises(MsembError, match="this is a Word document"):
        read_content(b"PK\x03\x04\x14\x00", "a.docx")


@pytest.mark.parametrize(
    ("suffix", "stray_files"),
    [
        ("txt", {"manifest.json": '{\n "files": 2\n}'}),
        ("txt", {"metadata.csv": "file,year\na,1\n", "cover.png": b"\x89PNG"}),
        ("txt", {"manifest.json": '["part-0.txt", "part-1.txt"]'}),
        ("json", {"manifest.json": '{"files": 2}'}),
        ("json", {"run/summary.json": "{}", "run/tensors-1.msemb.safetensors": bytes(9)}),
    ],
)
def test_read_corpus_stray_file_raises_with_glob_that_works(write_file, tmp_path, monkeypatch, suffix, stray_files):
    monkeypatch.chdir(tmp_path)
    for index, text in enumerate(SENTENCES):
        write_file(text if suffix == "txt" else json.dumps({"text": text}), f"texts/part-{index}.{suffix}")
    for name, content in stray_files.items():
        write_file(content, f"texts/{name}")
    with pytest.raises(MsembError, match="corpus='texts/") as error:
        read_corpus("texts", Tokenizer())
    assert format_corpus(read_corpus(re.findall("corpus='(.*)'", str(error.value))[0], Tokenizer())) == DOCUMENTS


@pytest.mark.parametrize("token_lists", [[SENTENCES], [[sentence] for sentence in SENTENCES]])
def test_read_corpus_token_lists_of_sentences_raise_with_advice_that_works(token_lists):
    with pytest.raises(MsembError, match=re.escape('"\\n".join(sentences)')):
        read_corpus(token_lists, Tokenizer())
    assert format_corpus(read_corpus(["\n".join(sentences) for sentences in token_lists], Tokenizer())) == LINES
    assert read_corpus([["New York City", "San Francisco"]], Tokenizer()).token_count == 2


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('<TEI><title>The <hi rend="i">big</hi> bank</title></TEI>', ["The big bank"]),
        ('<?xml version="1.0"?><article><title>Bank news</title><p>a b</p></article>', ["Bank news", "a b"]),
        ('<?xml version="1.0"?><html><title>Bank news</title><p>a b</p></html>', ["a b"]),
        (
            '<?xml version="1.0"?><t:TEI><t:teiHeader>x</t:teiHeader><t:p>a b</t:p><t:p>c d</t:p></t:TEI>',
            ["a b", "c d"],
        ),
        ('<html><p>a b</p><iframe><p class="x">y</p></iframe><textarea><b>z</b></textarea></html>', ["a b"]),
    ],
)
def test_iter_source_records_nested_or_prefixed_elements_give_only_text(write_file, content, expected):
    assert [record.text for _, record in iter_source_records([write_file(content)])] == expected
