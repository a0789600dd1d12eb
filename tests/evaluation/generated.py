"""Synthetic models with known senses, and a matching benchmark of each task type in its published file format.

Word `wN` belongs to topic N % 4. The first 24 words also have a second sense, in the next topic.
"""

import json
import random
from typing import NamedTuple

import torch

from msemb.checkpoint import Checkpoint, Stage, Summary
from msemb.embeddings import SenseVectors
from msemb.settings import TrainSettings

TOPIC_COUNT, POLYSEMOUS_WORD_COUNT, VOCAB_SIZE, DIM = 4, 24, 120, 12
WORDS = [f"w{word_id}" for word_id in range(VOCAB_SIZE)]
SYNTHETIC_BENCHMARKS = [
    "scws",
    "ws353",
    "google-analogy",
    "swesat-synonyms",
    "wic",
    "semeval2010-task14",
    "trec",
    "wikigold",
]


def build_synthetic_model(
    name="synthetic", *, noise=0.15, seed=0, wrong_senses=False, with_global_vectors=True, **settings
):
    """Build a model whose vectors are topic directions plus noise. With `wrong_senses`, sense vectors are only noise.

    With `settings`, it has a stub checkpoint that records them as its training settings.
    """
    generator = torch.Generator().manual_seed(seed)
    directions, topics = torch.eye(DIM)[:TOPIC_COUNT], torch.arange(VOCAB_SIZE) % TOPIC_COUNT
    centroids = directions[torch.stack([topics, (topics + 1) % TOPIC_COUNT], dim=1)[:POLYSEMOUS_WORD_COUNT]]
    vectors = directions[topics]
    vectors[:POLYSEMOUS_WORD_COUNT] = centroids.mean(dim=1)
    vectors += noise * torch.randn(vectors.shape, generator=generator)
    sense_vectors = centroids * (not wrong_senses) + noise * torch.randn(centroids.shape, generator=generator)
    model = SenseVectors.from_arrays(
        WORDS,
        name=name,
        word_vectors=vectors,
        global_vectors=vectors if with_global_vectors else None,
        stored_sense_counts=2 * (torch.arange(VOCAB_SIZE) < POLYSEMOUS_WORD_COUNT),
        sense_vectors=sense_vectors.flatten(0, 1),
        centroids=centroids.flatten(0, 1),
        sense_token_counts=torch.tensor([60.0, 40.0]).repeat(POLYSEMOUS_WORD_COUNT),
    )
    if settings:
        train_settings = TrainSettings.from_dict(settings | {"seed": seed})
        summary = Summary.model_construct(settings=train_settings, token_count=1, is_finished=True, is_diagnostic=False)
        model.checkpoint = Checkpoint(Stage.FINISHED, summary, WORDS, {}, None)
    return model


class MinimalModel:
    """A custom model with the default synthetic model's vectors, and only the required members of `SenseModel`."""

    words = WORDS

    def __init__(self):
        self.lexicon = build_synthetic_model().lexicon

    def sense_vectors(self, word):
        word_id = WORDS.index(word)
        if word_id < POLYSEMOUS_WORD_COUNT:
            return self.lexicon.sense_vectors[2 * word_id : 2 * word_id + 2].numpy()
        return self.lexicon.word_vectors[word_id, None].numpy()


class ContextualModel(MinimalModel):
    """A custom model that selects the sense by the topic of the adjacent word."""

    name = "custom"

    def global_vector(self, word):
        return self.lexicon.global_vectors[WORDS.index(word)].tolist()

    def sense_probabilities(self, word, left, right):
        adjacent_word = (left[-1:] + right[:1])[0]
        return [1, 0] if WORDS.index(adjacent_word) % TOPIC_COUNT == WORDS.index(word) % TOPIC_COUNT else [0, 1]


class Occurrence(NamedTuple):
    """A polysemous word, the topic of its sense, and the text on each side."""

    word: str
    topic: int
    left: str
    right: str

    @property
    def text(self):
        return f"{self.left} {self.word} {self.right}"


def sample_topic_text(topic, rng, length=4):
    """Return `length` single-sense words of `topic`."""
    return " ".join(rng.choices(WORDS[POLYSEMOUS_WORD_COUNT + topic :: TOPIC_COUNT], k=length))


def sample_occurrence(rng, word_id=None):
    word_id = rng.randrange(POLYSEMOUS_WORD_COUNT) if word_id is None else word_id
    topic = (word_id + rng.randrange(2)) % TOPIC_COUNT
    return Occurrence(WORDS[word_id], topic, sample_topic_text(topic, rng), sample_topic_text(topic, rng))


def generate_corpus(line_count=3000):
    rng = random.Random(0)
    return [sample_occurrence(rng).text for _ in range(line_count)]


def write_benchmark_files(directory):
    """Write the files of one benchmark of each task type under `directory`, and return `directory`."""
    rng = random.Random(0)
    generators = (
        _generate_scws,
        _generate_ws353,
        _generate_analogies,
        _generate_synonym_questions,
        _generate_wic,
        _generate_semeval,
        _generate_trec,
        _generate_wikigold,
    )
    for generate_files in generators:
        for relative_path, lines in generate_files(rng):
            (directory / relative_path).parent.mkdir(exist_ok=True)
            (directory / relative_path).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return directory


def find_row(rows, **expected):
    """Return the only one of the dicts `rows` that has the `expected` values."""
    (row,) = [row for row in rows if expected.items() <= row.items()]
    return row


def find_result(results, **expected):
    """Return the only `Score` or `PairedTest` in `results` whose attributes and key have the `expected` values."""

    def get_field(result, name):
        return getattr(result.key if hasattr(result.key, name) else result, name)

    (match,) = [result for result in results if all(get_field(result, name) == expected[name] for name in expected)]
    return match


def _sample_rating(is_same_topic, rng):
    return round(7 * is_same_topic + 3 * rng.random(), 2)


def _generate_scws(rng):
    lines = []
    for pair_id in range(1, 201):
        first, second = sample_occurrence(rng), sample_occurrence(rng)
        texts = (f"{left} <b> {word} </b> {right}" for word, _, left, right in (first, second))
        rating = _sample_rating(first.topic == second.topic, rng)
        lines.append("\t".join([str(pair_id), first.word, "n", second.word, "n", *texts, str(rating)]))
    yield "scws/ratings.txt", lines


def _generate_ws353(rng):
    pairs = [rng.sample(range(VOCAB_SIZE), 2) for _ in range(80)]
    lines = [f"w{a}\tw{b}\t{_sample_rating((a - b) % TOPIC_COUNT == 0, rng)}" for a, b in pairs]
    yield "ws353/combined.tab", [*lines, "w1\tunseen\t5"]


def _generate_analogies(rng):
    lines = [" ".join(rng.sample(WORDS[index % TOPIC_COUNT :: TOPIC_COUNT], 4)) for index in range(400)]
    yield "google-analogy/questions-words.txt", [": family", *lines[:200], ": gram1-plural", *lines[200:]]


def _generate_synonym_questions(rng):
    def sample_question():
        topic = rng.randrange(TOPIC_COUNT)
        choices = [sample_topic_text(choice, rng, 1 + choice % 2) for choice in range(TOPIC_COUNT)]
        return json.dumps({"item": sample_topic_text(topic, rng, 1), "candidate_answers": choices, "label": topic})

    for split in "test", "train":
        yield f"swesat-synonyms/swesat-synonyms_{split}.jsonl", [sample_question() for _ in range(20)]


def _generate_wic(rng):
    for split in "test", "dev", "train":
        word_ids = [index % POLYSEMOUS_WORD_COUNT for index in range(100)]
        pairs = [(sample_occurrence(rng, word_id), sample_occurrence(rng, word_id)) for word_id in word_ids]
        yield f"wic/{split}.data.txt", [f"{first.word}\tN\t4-4\t{first.text}\t{second.text}" for first, second in pairs]
        yield f"wic/{split}.gold.txt", ["T" if first.topic == second.topic else "F" for first, second in pairs]


def _generate_semeval(rng):
    data_lines, key_lines = [], []
    for word_id in range(POLYSEMOUS_WORD_COUNT):
        group = f"w{word_id}.{'nv'[word_id % 2]}"
        data_lines.append(f"{group} 12")
        for instance_number in range(1, 13):
            occurrence = sample_occurrence(rng, word_id)
            data_lines.append(f"{occurrence.left}\t{occurrence.right}")
            key_lines.append(f"{group} {group}.{instance_number} {group}.{occurrence.topic}")
    yield "semeval2010-task14/dataset.txt", data_lines
    yield "semeval2010-task14/key.txt", sorted(key_lines)


def _generate_trec(rng):
    for file_name, line_count in ("TREC_10.label", 100), ("train_5500.label", 400):
        occurrences = [sample_occurrence(rng) for _ in range(line_count)]
        yield f"trec/{file_name}", [f"T{topic}:fine {left} {word}" for word, topic, left, _ in occurrences]


def _generate_wikigold(rng):
    def sample_sentence():
        topics = rng.choices(range(TOPIC_COUNT), k=6)
        return "".join(
            f"{sample_topic_text(topic, rng, 1)} {['O', 'O', 'I-PER', 'I-LOC'][topic]}\n" for topic in topics
        )

    articles = ["".join(f"{sample_sentence()}\n" for _ in range(20)) + "-DOCSTART- O\n" for _ in range(8)]
    yield "wikigold/wikigold.conll.txt", articles
