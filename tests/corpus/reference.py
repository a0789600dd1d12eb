"""A simple reference implementation of corpus reading, which the tests and the fuzzer compare with."""

import re

from msemb.corpus import DOCUMENT_END, LINE_END


def tokenize_reference(text, tokenizer, unit="line"):
    """Return the expected (token, line number) or (end marker, None) for each position."""
    stream = []

    def append_marker(marker):
        if stream and stream[-1][1] is None:
            stream[-1] = (min(marker, stream[-1][0]), None)
        elif stream:
            stream.append((marker, None))

    for line_number, line in enumerate(re.split("\r\n|\r|\n", text.removeprefix("\ufeff")), 1):
        stream += [(token, line_number) for token in tokenizer.tokenize(line)]
        if not line.replace("\ufeff", "").strip():
            append_marker(DOCUMENT_END)
        elif unit == "line":
            append_marker(LINE_END)
    append_marker(DOCUMENT_END)
    return stream


def get_words(corpus):
    """Return all distinct words, in id order."""
    return corpus.vocabulary(min_count=1)[0]


def decode_corpus(corpus):
    """Return the contents of `corpus` in the format of `tokenize_reference`."""
    words = get_words(corpus)
    return [
        (token_id, None) if token_id < 0 else (words[token_id], corpus.get_location(position)[1])
        for position, token_id in enumerate(corpus.ids.tolist())
    ]


def format_corpus(corpus):
    """Return the tokens as one string, with | for LINE_END and ¶ for DOCUMENT_END."""
    words, symbols = get_words(corpus), {LINE_END: "|", DOCUMENT_END: "¶"}
    return " ".join(symbols.get(token_id) or words[token_id] for token_id in corpus.ids.tolist())
