"""Phrases in the tokenizer, in the compiled scanner and in a cached corpus."""

import json
import pickle
import random
import textwrap
from collections import Counter

import numpy as np
import pytest

from msemb.corpus import Tokenizer, layout, phrase_discovery, phrase_matcher, read_corpus, reopen_corpus
from msemb.corpus.loading import join_phrases
from msemb.corpus.phrase_gaps import GapEncoder
from msemb.corpus.phrases import PhraseSet, encode_gap
from msemb.corpus.scanner import scan_words
from msemb.errors import MsembError

TERMS = ["united nations", "new york", "new york times", "york city", "st. louis", "hodgkin's disease", "são paulo"]
PIECES = ["United", "nations", "New", "york", "Times", "city", "St", "louis", "São", "PAULO", "the", "new_york"]
GAPS = [" "] * 12 + ["  ", "\t", "\xa0", "-", " - ", ". ", ", ", " — ", "\n", "\r\n", " \n ", "\n\n"]


def make_tokenizer(terms=TERMS, **options):
    return Tokenizer(**options, phrases=PhraseSet(map(Tokenizer(**options).parse_phrase, terms)))


def generate_text(seed, word_count=600):
    rng = random.Random(seed)
    starts = rng.choices(range(len(PIECES)), k=word_count // 3)
    words = [word for start in starts for word in PIECES[start : start + 3]]
    return "".join(word + rng.choice(GAPS) for word in words)


def decode_tokens(corpus):
    words = corpus.vocabulary(1)[0]
    return [words[word_id] for word_id in corpus.ids if word_id >= 0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The United Nations met", "the united_nations met"),
        ("UNITED   nations", "united_nations"),
        ("united \r\n  nations", "united_nations"),
        ("united\xa0nations", "united_nations"),
        ("New-York", "new_york"),
        ("new York Times", "new_york_times"),
        ("new york city", "new_york city"),
        ("St. Louis", "st_louis"),
        ("Hodgkin’s disease", "hodgkin_'s_disease"),
        ("SÃO Paulo", "são_paulo"),
        ("united. Nations", "united nations"),
        ("united, nations", "united nations"),
        ("united - nations", "united nations"),
        ("united\n\nnations", "united nations"),
        ("St, Louis", "st louis"),
    ],
)
def test_tokenize_phrases_joins_only_across_matching_gaps(text, expected):
    assert make_tokenizer().tokenize(text) == expected.split()


def test_spans_phrase_covers_its_whole_text():
    assert make_tokenizer().spans("a United\n Nations.") == [(0, 1, "a"), (2, 17, "united_nations")]


@pytest.mark.parametrize("query", ["united nations", "United  Nations", "united_nations", "United_Nations"])
def test_normalize_phrase_returns_its_token(query):
    assert make_tokenizer().normalize(query) == "united_nations"


def test_tokenizer_with_phrases_round_trips():
    tokenizer = make_tokenizer()
    assert Tokenizer.from_dict(json.loads(json.dumps(tokenizer.to_dict()))) == tokenizer != Tokenizer()
    assert pickle.loads(pickle.dumps(tokenizer)) == tokenizer


@pytest.mark.parametrize("items", ["a\t0\tb", ["a"], ["a\tx\tb"], ["a\t255\tb"], [1]])
def test_phrase_set_from_list_invalid_items_raise(items):
    with pytest.raises(MsembError, match="phrases: expected"):
        PhraseSet.from_list(items)


def test_gap_encoder_any_block_boundaries_match_encode_gap():
    pieces = Tokenizer().split(generate_text(0))
    encoder, codes = GapEncoder(), []
    for block in "".join(pieces).splitlines(keepends=True):
        codes += encoder.encode_block(block.encode(), *scan_words(block, block.encode(), Tokenizer())[1:]).tolist()
    assert codes == list(map(encode_gap, pieces[:-1:2]))


@pytest.mark.parametrize("options", [{}, {"kind": "whitespace"}, {"pattern": r"\w+"}])
@pytest.mark.parametrize("unit", ["line", "paragraph"])
def test_read_corpus_phrases_match_the_tokenizer_and_quote_the_source(tmp_path, monkeypatch, unit, options):
    monkeypatch.setattr(phrase_matcher, "_BATCH_SIZE", 50)
    tokenizer, expected, paths = make_tokenizer(**options), [], [tmp_path / "a.txt", tmp_path / "b.txt"]
    for path, text in zip(
        paths, [generate_text(2), generate_text(3).replace("\n", " ").replace("\r", "")], strict=True
    ):
        path.write_bytes(text.encode())
        offset = 0
        for context in text.splitlines(keepends=True) if unit == "line" else [text]:
            for start, end, token in tokenizer.spans(context):
                line_number = text.count("\n", 0, offset + start) + 1
                expected.append((token, str(path), line_number, context[start:end].split()))
            offset += len(context)
    corpus = read_corpus(paths, tokenizer, unit=unit)
    tokens, passages = decode_tokens(corpus), corpus.passages(np.flatnonzero(corpus.ids >= 0), 3)
    actual = [(token, *passage[:2], passage.word.split()) for token, passage in zip(tokens, passages, strict=True)]
    assert actual == expected
    words, counts = corpus.vocabulary(1)
    assert dict(zip(words, counts.tolist(), strict=True)) == Counter(tokens)
    assert counts.tolist() == sorted(counts, reverse=True)
    assert corpus.token_count == len(tokens)


def test_read_corpus_hard_wrapped_text_joins_the_same_phrases(tmp_path):
    rng = random.Random(0)
    sentences = ["The United Nations met in New York today.", "They stood united.", "Nations signed a long treaty."]
    paragraphs = [" ".join(rng.choices(sentences, k=30)) for _ in range(10)]
    (tmp_path / "plain.txt").write_text("\n\n".join(paragraphs))
    (tmp_path / "wrapped.txt").write_text("\n\n".join(textwrap.fill(paragraph, 50) for paragraph in paragraphs))
    plain, wrapped = (read_corpus(tmp_path / name, make_tokenizer()) for name in ("plain.txt", "wrapped.txt"))
    assert decode_tokens(wrapped).count("united_nations") == "".join(paragraphs).count("United Nations")
    assert wrapped.fingerprint == plain.fingerprint


def test_join_phrases_token_lists_are_quoted_and_reopened_from_the_cache():
    corpus = read_corpus([["The", "United", "Nations", "C++"], ["united", ".", "nations"]], Tokenizer())
    joined = join_phrases(corpus, make_tokenizer().phrases)
    assert decode_tokens(joined) == ["the", "united_nations", "c++", "united", ".", "nations"]
    assert joined.passages([1])[0][2:] == ("The ", "United Nations", " C++")
    assert reopen_corpus(joined.origin).fingerprint == joined.fingerprint


def test_join_phrases_entry_without_gaps_is_rebuilt(tmp_path):
    (tmp_path / "a.txt").write_text("united nations, united. nations")
    corpus = read_corpus(tmp_path / "a.txt", Tokenizer())
    del corpus.manifest[layout.HAS_GAPS_KEY]
    (corpus.entry.directory / layout.GAPS_FILE).unlink()
    assert decode_tokens(join_phrases(corpus, make_tokenizer().phrases)) == ["united_nations", "united", "nations"]


def test_count_ngrams_random_text_matches_a_counter(monkeypatch):
    monkeypatch.setattr(phrase_discovery, "_BATCH_SIZE", 16)
    monkeypatch.setattr(phrase_discovery, "_MAX_SKETCH_SIZE", 64)
    rng = random.Random(0)
    clauses = [tuple(rng.choices("abcd", k=rng.randint(1, 9))) for _ in range(400)]
    corpus = read_corpus([", ".join(map(" ".join, clauses))], Tokenizer())
    totals, finals = Counter(), Counter()
    for clause in clauses:
        for length in range(2, min(len(clause), 5) + 1):
            totals.update(clause[start : start + length] for start in range(len(clause) - length + 1))
            finals[clause[-length:]] += 1
    words = corpus.vocabulary(1)[0]
    actual = {tuple(words[i] for i in ids): row[:2] for ids, row in phrase_discovery.count_ngrams(corpus, 3).items()}
    assert actual == {ngram: (count, finals[ngram]) for ngram, count in totals.items() if count >= 3}


def test_discover_phrases_inserted_terms_are_the_only_phrases():
    rng = random.Random(0)
    terms = ["united nations", "rio de janeiro", "bank of england"]
    nouns = [f"noun{index}" for index in range(300)] + terms * 5
    connectors = ["of the", "of", "the", "in the", "in", "such as", "as", "such", "de"]
    lines = [
        f"{rng.choice(nouns)} {rng.choice(connectors)} {rng.choice(nouns)} {rng.choice(connectors)} {rng.choice(nouns)}"
        + rng.choice([". "] * 30 + [" stop. Start "])
        + rng.choice(nouns)
        for _ in range(2000)
    ]
    phrases = phrase_discovery.discover_phrases(read_corpus(lines, Tokenizer()), 5)
    assert {" ".join(phrase.words) for phrase in phrases} == set(terms)


def test_discover_phrases_inner_function_word_needs_a_capitalized_name_that_is_no_coordination():
    rng = random.Random(0)
    sequences = ["Duke of Somerset", "died of cancer", "Mercury and Venus", "Mercury and Venus", "Venus and Mercury"]
    # Each word also occurs elsewhere, so that no sequence is a fixed expression.
    clauses = sequences * 20 + ["Duke", "Somerset", "died", "cancer", "Mercury", "Venus"] * 160
    clauses += [f"w{rng.randrange(900)} {rng.choice(['of', 'and'])} w{rng.randrange(900)}" for _ in range(40_000)]
    phrases = phrase_discovery.discover_phrases(read_corpus([f"{clause}." for clause in clauses], Tokenizer()), 5)
    assert [phrase.token for phrase in phrases] == ["duke_of_somerset"]


def test_discover_phrases_name_that_shares_a_word_with_a_dominant_phrase_is_found():
    rng = random.Random(0)
    clauses = ["United States"] * 1000 + ["United Nations"] * 20 + ["nations"] * 30
    clauses += [f"w{rng.randrange(900)} w{rng.randrange(900)}" for _ in range(15_000)]
    phrases = phrase_discovery.discover_phrases(read_corpus([f"{clause}." for clause in clauses], Tokenizer()), 5)
    assert [phrase.token for phrase in phrases] == ["united_nations", "united_states"]


def test_drop_rare_phrases_counts_only_joined_occurrences():
    corpus = read_corpus(["new york times"] * 3 + ["new york city", "united nations"] * 2, Tokenizer())
    assert [phrase.token for phrase in phrase_discovery.drop_rare_phrases(corpus, make_tokenizer().phrases, 3)] == [
        "new_york_times"
    ]
