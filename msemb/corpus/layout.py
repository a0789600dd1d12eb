"""The on-disk layout of a tokenized corpus, and the limits on its input."""

from typing import NamedTuple

from msemb.corpus.tokenizer import Tokenizer

# Increment when the files below change, or when the same text yields different tokens.
FORMAT_VERSION = 2

LINE_END = -1
DOCUMENT_END = -2

IDS_FILE = "ids.int32"
WORDS_FILE = "words.utf8"  # One word per line, by descending count.
WORD_OFFSETS_FILE = "word-offsets.int64"
COUNTS_FILE = "counts.int64"
# A sparse index from tokens to source text. Each row is (position, byte offset in the part's text, line number).
TEXT_INDEX_FILE = "anchors.int64"
# A copy of the text of the parts that can't be reread from their source, followed by the table that `metadata` defines.
TEXT_FILE = "text.utf8"
DATA_FILES = (IDS_FILE, WORDS_FILE, WORD_OFFSETS_FILE, COUNTS_FILE, TEXT_INDEX_FILE, TEXT_FILE)
# The code of the gap before each position, as `phrases` defines it. It exists if the manifest's HAS_GAPS_KEY is true.
GAPS_FILE = "gaps.uint8"
HAS_GAPS_KEY = "has_gaps"
MANIFEST_FILE = "corpus.json"  # Written last: a directory without it is incomplete.

# The text index has a row for the first token of each line, and for tokens at this interval.
TEXT_INDEX_INTERVAL = 64

# Pretokenized input is stored as text, with tabs between the tokens.
TAB_TOKENIZER = Tokenizer(lowercase=False, pattern=r"[^\t\r\n]+")

MAX_TOKEN_BYTES = 10_000
# A surface form is a distinct token before normalization: "Bank" and "bank" are two.
MAX_SURFACE_FORMS = 20_000_000
MAX_SURFACE_FORM_BYTES = 500_000_000


class CorpusPart(NamedTuple):
    """One file or stream of a corpus. The manifest stores it as a list, so the field order is part of the format."""

    name: str
    start_position: int  # The position of its first token in the id stream.
    is_read_from_source: bool  # Whether passages are read from the source file rather than from TEXT_FILE.
    byte_offset: int  # The start of its text in that file.
    byte_count: int
