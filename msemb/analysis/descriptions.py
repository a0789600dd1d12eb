"""Human-readable descriptions of a word's senses."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import repeat

from msemb.analysis.collocations import find_collocations
from msemb.analysis.context_words import rank_discriminative_words
from msemb.analysis.examples import Example
from msemb.analysis.explanations import explain_single_sense, explain_stability
from msemb.analysis.glosses import find_gloss_neighbors, has_letter, select_gloss_words
from msemb.analysis.occurrences import OccurrenceSample, sample_occurrences
from msemb.analysis.stability import compute_stability
from msemb.analysis.stored_examples import unpack_examples
from msemb.embeddings.neighbors import Neighbor
from msemb.embeddings.sense_vectors import SenseVectors
from msemb.errors import MsembError

SAMPLE_SIZE = 1000
"""The maximum number of occurrences that `describe_word` samples."""
CONTEXT_WORD_COUNT = 10
CONTRAST_WORD_COUNT = 6
COLLOCATION_COUNT = 5
SUBSTITUTE_COUNT = 10
GLOSS_WORD_COUNT = 3
_CANDIDATES_PER_SHOWN_WORD = 4


@dataclass(repr=False)
class Sense:
    """One sense of a word. Ids start at 0, in descending order of share."""

    word: str
    id: int
    share: float
    """The fraction of the word's training tokens. Shares are uniform for imported vectors, which have no counts."""
    neighbors: list[Neighbor]
    """The nearest senses of other words, without its own forms. Rare words and numbers are a last resort."""
    leans_to: list[str]
    """Frequent words in the direction that separates it from the word's other senses; empty for a single sense."""
    context_words: list[str] = field(default_factory=list)
    """The words that best distinguish its contexts from those of the other senses."""
    examples: list[Example] = field(default_factory=list)
    collocations: list[str] = field(default_factory=list)
    """The expressions that are typical of it, such as "food security"."""
    substitutes: list[str] = field(default_factory=list)
    """The words that a transformer predicts in its place; empty unless `model=contextual` induced it."""
    name: str | None = None
    """The name that `msemb edit` gave it."""
    gloss: str = ""
    """`name`, or else a few substitutes or neighbors that the gloss of no larger sense has."""

    @property
    def label(self) -> str:
        return f"{self.word}#{self.id}"

    def __repr__(self) -> str:
        return self.format_description()

    def format_description(self, include_share: bool = True) -> str:
        word_lists = {
            "substitutes": self.substitutes,
            "near": [neighbor.word for neighbor in self.neighbors],
            "collocations": self.collocations,
            "context": self.context_words,
        }
        lines = ["  ".join(filter(None, [self.label, f"{self.share:.0%}" * include_share, self.name]))]
        lines += [f"  {heading + ':':14}{', '.join(words)}" for heading, words in word_lists.items() if words]
        return "\n".join([*lines, *(f"  - {example}" for example in self.examples)])


class Senses(list[Sense]):
    """The list of a word's senses, with word-level statistics."""

    def __init__(self, senses: Iterable[Sense], occurrences: int | None, notes: list[str]) -> None:
        super().__init__(senses)
        self.occurrences = occurrences
        """The word's count in the training corpus; None for imported vectors."""
        self.stability: float | None = None
        """Adjusted Rand index between clusterings of two halves of the contexts: 1 is identical, 0 is chance."""
        self.notes = notes
        """Sentences on the stability, on why there is only one sense, or on why there are no examples."""

    def __repr__(self) -> str:
        if not self:
            return "[]"
        count_text = "" if self.occurrences is None else f", {self.occurrences:,} occurrences"
        heading = f"{self[0].word}: {len(self)} sense{'s' * (len(self) > 1)}{count_text}"
        # Without counts, the shares are uniform placeholders.
        descriptions = (sense.format_description(include_share=self.occurrences is not None) for sense in self)
        return "\n\n".join(["\n".join([heading, *self.notes]), *descriptions])


def describe_word(model: SenseVectors, word_id: int, example_count: int, neighbor_count: int) -> Senses:
    """Return the description of `iter_sense_descriptions` for one word, with its stability."""
    ((senses, sample),) = iter_sense_descriptions(model, [word_id], example_count, neighbor_count, SAMPLE_SIZE)
    add_stability(senses, sample)
    return senses


def add_stability(senses: Senses, sample: OccurrenceSample | None) -> None:
    """Set the stability of a polysemous word's `senses`, and append its note."""
    # The sample's context vectors are the ridge encoder's, which say nothing about a transformer's senses.
    if sample and len(senses) > 1 and not any(sense.substitutes for sense in senses):
        senses.stability = compute_stability(sample.context_vectors[sample.distinct_indices], len(senses))
        senses.notes.append(explain_stability(senses.stability))


def iter_sense_outlines(
    model: SenseVectors, word_ids: Sequence[int], neighbor_count: int, contrast_count: int = CONTRAST_WORD_COUNT
) -> Iterator[Senses]:
    """Yield each word's senses, with only the fields that need no corpus.

    Args:
        model: The model to describe.
        word_ids: The words to describe.
        neighbor_count: The length of each sense's `neighbors`.
        contrast_count: The length of each sense's `leans_to`.
    """
    lexicon, search, id_tensor = model.lexicon, model.neighbor_search, model.build_id_tensor(*word_ids)
    word_indices, sense_ids = lexicon.get_sense_rows(id_tensor)[1].nonzero(as_tuple=True)
    neighbor_lists: Iterator[list[Neighbor]] = repeat([])
    contrast_lists: Iterator[list[str]] = repeat([])
    if neighbor_count:
        neighbor_lists = find_gloss_neighbors(model, id_tensor[word_indices], sense_ids, neighbor_count)
    if contrast_count:
        polysemous_ids = id_tensor[lexicon.is_polysemous[id_tensor]]
        contrast_lists = search.find_contrastive_neighbors(polysemous_ids, _CANDIDATES_PER_SHOWN_WORD * contrast_count)
    sense_counts = lexicon.sense_counts[id_tensor].tolist()
    for word_id, sense_count, shares in zip(
        word_ids, sense_counts, lexicon.compute_sense_shares(id_tensor).tolist(), strict=True
    ):
        word, is_polysemous = model.words[word_id], sense_count > 1
        senses = []
        for sense_id, (share, name) in enumerate(zip(shares, lexicon.get_sense_names(word_id), strict=False)):
            has_contrast = is_polysemous and contrast_count
            leans_to = select_gloss_words(model, word_id, next(contrast_lists), contrast_count) if has_contrast else []
            senses.append(Sense(word, sense_id, share, list(next(neighbor_lists)), leans_to, name=name))
        for sense, substitute_ids in zip(senses, model.rule.get_substitutes(lexicon, word_id), strict=False):
            substitutes = [model.words[substitute_id] for substitute_id in substitute_ids]
            sense.substitutes = select_gloss_words(model, word_id, substitutes, SUBSTITUTE_COUNT)
        _assign_glosses(senses)
        yield Senses(
            senses,
            None if model.word_counts is None else int(model.word_counts[word_id]),
            [] if is_polysemous else [explain_single_sense(model, word_id)],
        )


def iter_sense_descriptions(
    model: SenseVectors, word_ids: Sequence[int], example_count: int, neighbor_count: int, max_occurrences: int
) -> Iterator[tuple[Senses, OccurrenceSample | None]]:
    """Yield each word's senses with the fields that need the corpus, and its occurrence sample, in one corpus pass.

    If the training corpus is unavailable, the sample is None and the examples are those stored in the checkpoint.

    Args:
        model: The model to describe.
        word_ids: The words to describe.
        example_count: The maximum number of examples per sense.
        neighbor_count: The length of each sense's `neighbors`.
        max_occurrences: The maximum sample size per word.
    """
    outlines = iter_sense_outlines(model, word_ids, neighbor_count)
    try:
        corpus = model.corpus
    except MsembError as error:
        for word_id, senses in zip(word_ids, outlines, strict=True):
            stored_examples = unpack_examples(model.checkpoint.tensors, word_id) if model.checkpoint else []
            for sense, examples in zip(senses, stored_examples, strict=False):
                sense.examples = examples[:example_count]
            senses.notes.append(f"No {'' if stored_examples else 'examples, '}context words or stability. {error}.")
            yield senses, None
        return
    for senses, sample in zip(outlines, sample_occurrences(model, corpus, word_ids, max_occurrences), strict=True):
        rankings = rank_discriminative_words(sample, len(senses), _CANDIDATES_PER_SHOWN_WORD * CONTEXT_WORD_COUNT)
        collocation_lists = find_collocations(sample, len(senses), COLLOCATION_COUNT)
        for sense, context_word_ids, collocations in zip(senses, rankings, collocation_lists, strict=True):
            context_words = filter(has_letter, (model.words[word_id] for word_id in context_word_ids))
            sense.context_words, sense.collocations = list(context_words)[:CONTEXT_WORD_COUNT], collocations
            sense.examples = sample.select_examples(sense.id, example_count)
        yield senses, sample


def _assign_glosses(senses: Iterable[Sense]) -> None:
    used_words: set[str] = set()
    for sense in senses:
        words = sense.substitutes or [neighbor.word for neighbor in sense.neighbors] or sense.leans_to
        gloss_words = sorted(words, key=used_words.__contains__)[:GLOSS_WORD_COUNT]
        used_words.update(gloss_words)
        sense.gloss = sense.name or ", ".join(gloss_words)
