"""Corpus reading: converts text to a vocabulary and a memory-mapped stream of token ids."""

from msemb.corpus.corpus import Corpus
from msemb.corpus.layout import DOCUMENT_END, LINE_END
from msemb.corpus.loading import read_corpus, reopen_corpus
from msemb.corpus.passages import Passage
from msemb.corpus.tokenizer import Tokenizer

__all__ = ["DOCUMENT_END", "LINE_END", "Corpus", "Passage", "Tokenizer", "read_corpus", "reopen_corpus"]
