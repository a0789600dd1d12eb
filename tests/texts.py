"""A synthetic corpus with known topics and one polysemous word, `bank`."""

import random
from string import ascii_lowercase
from typing import NamedTuple

TOPICS = ("river", "money", "music", "sport")


class TopicLine(NamedTuple):
    topic: str
    words: list[str]


def generate_topic_corpus(line_count=600, seed=0, *, topics=TOPICS, uniform=False, bank_probabilities=(1.0, 1.0)):
    """Return a list of `TopicLine`, each sampled from the vocabulary of one random topic.

    The checkpoint fixtures were trained on the default output, so it must not change.

    Args:
        line_count: Number of lines.
        seed: Random seed.
        topics: Topic names. Their vocabularies are disjoint.
        uniform: If false, a line has 6 to 18 words from `ariver` to `zriver`, with Zipfian frequencies. If true, it has
            12 words from `river0` to `river29`, with equal frequencies.
        bank_probabilities: For each of the first topics, the probability that a line also contains `bank`.
    """
    rng = random.Random(seed)
    bank_probability_by_topic = dict(zip(topics, bank_probabilities, strict=False))
    lines = []
    for _ in range(line_count):
        topic = rng.choice(topics)
        if uniform:
            words = rng.choices([f"{topic}{index}" for index in range(30)], k=12)
        else:
            vocabulary = [letter + topic for letter in ascii_lowercase]
            words = rng.choices(vocabulary, [1 / rank for rank in range(2, 28)], k=rng.randint(6, 18))
        probability = bank_probability_by_topic.get(topic, 0)
        if probability == 1 or (probability > 0 and rng.random() < probability):  # 0 and 1 consume no random number
            words.insert(rng.randrange(len(words)), "bank")
        lines.append(TopicLine(topic, words))
    return lines


def generate_topic_lines(line_count=600, seed=0):
    """Return the default `generate_topic_corpus` as one string per line."""
    return [" ".join(line.words) for line in generate_topic_corpus(line_count, seed)]
