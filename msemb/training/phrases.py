"""Applies the `phrases` setting to the corpus of a new run."""

import logging

from msemb.corpus import Corpus
from msemb.corpus.loading import join_phrases, require_gaps
from msemb.corpus.phrases import BREAK_GAP, PHRASE_SEPARATOR, Phrase, PhraseSet
from msemb.errors import MsembError
from msemb.files import open_text
from msemb.files.streams import strip_byte_order_mark
from msemb.settings.train import AUTO_PHRASES, TrainSettings

logger = logging.getLogger(__name__)

MAX_TERM_LENGTH = 200
_MAX_TERMS_SHOWN = 10


def read_terms(settings: TrainSettings) -> list[str]:
    """Return the non-empty lines of the file that `settings.phrases` names; an empty list if it names none."""
    path = settings.phrases
    if path is None or path == AUTO_PHRASES:
        return []
    if path.lower() in ("", "true", "false", "yes", "no", "none", AUTO_PHRASES):
        raise MsembError(f"phrases={path}: expected auto, null, or a file with one term per line")
    terms = []
    with open_text(path, settings.encoding) as file:
        for line_number, line in enumerate(iter(lambda: file.readline(100 * MAX_TERM_LENGTH), ""), 1):
            term = strip_byte_order_mark(line).strip()
            if len(term) > MAX_TERM_LENGTH or "\t" in term:
                raise MsembError(
                    f"phrases={path}, line {line_number}: expected one term of at most {MAX_TERM_LENGTH} characters, "
                    f"and no other column, found {term[:60]!r}"
                )
            if term:
                terms.append(term)
    if not terms:
        raise MsembError(f"phrases={path} is empty; expected one term per line")
    return terms


def add_phrases(corpus: Corpus, settings: TrainSettings, terms: list[str]) -> Corpus:
    """Return `corpus` with the phrases of `terms` joined, or for `phrases=auto`, with those that it finds."""
    from msemb.corpus import phrase_discovery  # Imports Numba.

    corpus = require_gaps(corpus)
    if settings.phrases == AUTO_PHRASES:
        phrases = phrase_discovery.discover_phrases(corpus, settings.min_count)
        if not phrases:
            logger.warning("phrases=auto found no phrases. To join particular terms, list them with phrases=FILE.")
            return corpus
    else:
        terms_by_phrase = _parse_terms(corpus, settings, terms)
        phrases = phrase_discovery.drop_rare_phrases(corpus, terms_by_phrase, settings.min_count)
        _validate_term_counts(settings, terms_by_phrase, phrases)
    logger.info("Joining %s phrases.", f"{len({phrase.token for phrase in phrases}):,}")
    return join_phrases(corpus, phrases)


def _parse_terms(corpus: Corpus, settings: TrainSettings, terms: list[str]) -> dict[Phrase, str]:
    """Return the term of each phrase. A term such as "St. Louis" matches both with and without its punctuation."""
    terms_by_phrase = {}
    for term in terms:
        phrase = corpus.tokenizer.parse_phrase(term.replace(PHRASE_SEPARATOR, " "))
        if len(phrase.words) > 1 and BREAK_GAP not in phrase.gaps:
            terms_by_phrase[phrase] = terms_by_phrase[Phrase.from_words(phrase.words)] = term
    if not terms_by_phrase:
        raise MsembError(
            f"phrases={settings.phrases}: each of its terms, such as {terms[0]!r}, is already one token; "
            "expected one term of several words per line"
        )
    return terms_by_phrase


def _validate_term_counts(settings: TrainSettings, terms_by_phrase: dict[Phrase, str], phrases: PhraseSet) -> None:
    """Warn about the terms that are not in `phrases`, and raise `MsembError` if none is."""
    rare_terms = list(dict.fromkeys(term for phrase, term in terms_by_phrase.items() if phrase not in phrases))
    examples = ", ".join(map(repr, rare_terms[:_MAX_TERMS_SHOWN])) + ", ..." * (len(rare_terms) > _MAX_TERMS_SHOWN)
    if not phrases:
        raise MsembError(
            f"phrases={settings.phrases}: none of its terms occurs min_count={settings.min_count} times in the corpus; "
            f"expected one term per line, found {examples}"
        )
    if rare_terms:
        logger.warning(
            "phrases=%s: skipped %d of its terms, which are rarer than min_count=%d: %s",
            settings.phrases,
            len(rare_terms),
            settings.min_count,
            examples,
        )
