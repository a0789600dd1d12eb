"""Time 1,000 neighbor queries in one call, and the first inference of an unseen word.

python benchmarks/neighbor_queries.py checkpoints/wiki66
"""

import time
from collections.abc import Callable
from functools import partial

import numpy as np
from _common import create_argument_parser, print_table

import msemb

QUERY_COUNT = 1000


def measure_call(label: str, call: Callable[[], object]) -> dict[str, object]:
    start, cpu_start = time.perf_counter(), time.process_time()
    call()
    return {"Call": label, "Seconds": time.perf_counter() - start, "CPU seconds": time.process_time() - cpu_start}


def main() -> None:
    parser = create_argument_parser(__doc__)
    parser.add_argument("ckpt")
    model = msemb.load(parser.parse_args().ckpt)
    rng = np.random.default_rng(0)
    words = [model.words[word_id] for word_id in rng.choice(len(model), QUERY_COUNT)]
    batches = {
        "Words (the first call builds the index)": words,
        "Vectors": rng.normal(size=(QUERY_COUNT, model.dim)),
        "Analogies": [{"positive": [word, words[0]], "negative": words[1]} for word in words],
        "Senses": [f"{word}#0" for word in words],
    }
    rows = [measure_call(label, partial(model.neighbors, batch)) for label, batch in batches.items()]
    rows.append(measure_call("The first unseen word", partial(model.vector, "unseenish", infer=True)))
    unseen_words = [f"{word}ishly" for word in words]
    rows.append(measure_call("`embed` of 1,000 unseen words", partial(model.embed, unseen_words, infer=True)))
    print_table(rows)


if __name__ == "__main__":
    main()
