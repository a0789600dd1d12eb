import random

import pytest

from tests.texts import generate_topic_corpus
from tests.trained import get_trained_model


@pytest.fixture
def model(small_train_settings):
    return get_trained_model(small_train_settings, "anchored")


@pytest.fixture(scope="session")
def records():
    """120 documents of three lines. `bank` is a river's in 90% of those before 2000, and in 10% of the others."""
    rng, lines = random.Random(0), generate_topic_corpus(2000, seed=1, topics=("river", "money"))
    lines_by_topic = {
        topic: [" ".join(line.words) for line in lines if line.topic == topic] for topic in ("river", "money")
    }
    records = []
    for index in range(120):
        year = 1980 + index // 3
        topic = "river" if (index % 10 > 0) == (year < 2000) else "money"
        text = "\n".join(rng.sample(lines_by_topic[topic], 3))
        records.append({"year": year, "party": rng.choice(["left", "right"]), "text": text})
    return records
