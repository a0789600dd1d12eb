"""The item types of benchmarks. In each, the fields before `gold` are the input that predictions.csv shows."""

from typing import NamedTuple

from msemb.embeddings.targets import Context


class WordPair(NamedTuple):
    """Two words and their similarity rating. For WiC, `gold` is 1 if the senses are the same, and otherwise 0."""

    word1: str
    word2: str
    gold: float
    context1: Context | None = None
    context2: Context | None = None


class SenseInstance(NamedTuple):
    """A word in context, with its gold sense. Senses are compared within a `group`, such as "bank.n"."""

    word: str
    context: Context
    gold: str
    group: str


class Analogy(NamedTuple):
    """`a` is to `b` as `c` is to `gold`."""

    a: str
    b: str
    c: str
    gold: str
    section: str


class SynonymQuestion(NamedTuple):
    """A multiple-choice question. `gold` is the one of `choices` that is a synonym of `prompt`."""

    prompt: str
    choices: list[str]
    gold: str


class LabeledText(NamedTuple):
    """A text and its class."""

    text: str
    gold: str


class TaggedSentence(NamedTuple):
    """Tokens and their IOB entity tags."""

    tokens: list[str]
    gold: list[str]


class SubstitutionInstance(NamedTuple):
    """A lemma in context. `gold_weights` is the number of annotators who proposed each substitute in `gold`."""

    word: str
    context: Context
    gold: list[str]
    gold_weights: list[int]
    candidates: list[str]


class OutlierCase(NamedTuple):
    """The words of one group, and the word `gold` that doesn't belong to it."""

    members: list[str]
    gold: str
