"""Compare a checkpoint with its compact export: size, resident memory, tags and SCWS.

python benchmarks/compact_model.py checkpoints/wiki66 text.txt
"""

import multiprocessing
import tempfile
from concurrent.futures import ProcessPoolExecutor
from itertools import islice
from pathlib import Path

import numpy as np
import psutil
from _common import create_argument_parser, print_table

import msemb

WORD, CONTEXT = "bank", "She sat on the bank of the river and watched the boats."


def measure_memory(path: Path) -> dict[str, float]:
    """Return the megabytes that each step adds to a process that has imported msemb. Needs Linux."""
    load, process = msemb.load, psutil.Process()
    baseline = process.memory_info()
    model = load(path)
    opened = process.memory_info()
    model.tag(CONTEXT)
    model.embed(CONTEXT)
    model.similarity(WORD, "river")
    tagged = process.memory_info()
    model.neighbors(WORD)
    model.neighbors(WORD, sense=0)
    searched = process.memory_info()
    return {
        "RSS, opened (MB)": (opened.rss - baseline.rss) / 1e6,
        "after tag and embed": (tagged.rss - baseline.rss) / 1e6,
        "after neighbors": (searched.rss - baseline.rss) / 1e6,
        "of which private": (searched.rss - searched.shared - baseline.rss + baseline.shared) / 1e6,
        "Process total": searched.rss / 1e6,
    }


def tag_polysemous_tokens(model: msemb.Model, texts: list[str]) -> np.ndarray:
    """Return the sense of each token whose word has several."""
    words = {model.words[word_id] for word_id in model.lexicon.is_polysemous.nonzero()[:, 0].tolist()}
    return np.array([token.sense for tokens in model.tag(texts) for token in tokens if token.word in words])


def main() -> None:
    parser = create_argument_parser(__doc__)
    parser.add_argument("ckpt", type=Path)
    parser.add_argument("text", type=Path, help="Text to tag.")
    parser.add_argument("--lines", type=int, default=7000)
    parser.add_argument("--data-dir")
    arguments = parser.parse_args()
    with arguments.text.open(encoding="utf-8") as file:
        texts = list(islice(file, arguments.lines))
    with tempfile.TemporaryDirectory() as directory:
        paths, rows, senses, scores = {"Full": arguments.ckpt, "Compact": Path(directory)}, [], [], []
        msemb.load(arguments.ckpt).export(paths["Compact"], "compact")
        for name, path in paths.items():
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
                memory = executor.submit(measure_memory, path).result()
            model = msemb.load(path)
            senses.append(tag_polysemous_tokens(model, texts))
            size = sum(file.stat().st_size for file in path.iterdir()) / 1e6
            rows.append({"Model": name, "Size (MB)": size, **memory})
            score_rows = msemb.evaluate(model, benchmarks=["scws"], data_dir=arguments.data_dir, device="cpu")
            scores.append([row for row in score_rows if row["metric"] == "spearman"])
    print_table(rows)
    print_table(
        {key: full[key] for key in ("subset", "measure")}
        | {"Full": f"{100 * full['value']:.2f}", "Compact": f"{100 * compact['value']:.2f}"}
        for full, compact in zip(*scores, strict=True)
    )
    print(f"Tags agree on {(senses[0] == senses[1]).mean():.2%} of {len(senses[0]):,} tokens of polysemous words.")


if __name__ == "__main__":
    main()
