"""Lexical substitution, outlier detection and the coarse induction benchmarks, on files in their published formats."""

import numpy as np
import pytest

import msemb
from msemb.embeddings.targets import Context
from msemb.errors import MsembError
from msemb.evaluation import loaders, run_evaluation
from msemb.evaluation.benchmark_loading import BenchmarkSuite
from msemb.evaluation.datasets.items import OutlierCase, SubstitutionInstance
from msemb.evaluation.tasks.outliers import OutlierTask
from msemb.evaluation.tasks.substitution import SubstitutionTask, compute_gap
from msemb.settings.evaluate import resolve_evaluate_settings

WORDS = [f"w{index}" for index in range(30)]


class RandomModel:
    """One to four random senses per word. The number of known words on the left selects the sense."""

    words = WORDS

    def __init__(self, seed):
        rng = np.random.default_rng(seed)
        self.senses = {word: rng.normal(size=(rng.integers(1, 5), 6)).astype("float32") for word in WORDS}
        self.globals = {word: rng.normal(size=6).astype("float32") for word in WORDS}

    def sense_vectors(self, word):
        return self.senses[word]

    def global_vector(self, word):
        return self.globals[word]

    def sense_probabilities(self, word, left, right):
        return np.eye(len(self.senses[word]))[len(left) % len(self.senses[word])]


def compute_cosine(first, second):
    return first @ second / np.linalg.norm(first) / np.linalg.norm(second)


def evaluate_task(model, task):
    return run_evaluation(model, resolve_evaluate_settings({"bootstrap": 100}), BenchmarkSuite({"task": task}, []))


def get_score(evaluation, measure, metric):
    return next(score for score in evaluation.scores if (score.key.measure, score.key.metric) == (measure, metric))


def write_files(directory, contents):
    for name, content in contents.items():
        (directory / name).parent.mkdir(exist_ok=True)
        (directory / name).write_bytes(content)
    return [directory / name for name in contents]


@pytest.mark.parametrize(
    ("ranking", "expected"),
    [
        ("abcx", 1),
        ("bxac", (2 / 1 + 5 / 3 + 6 / 4) / (3 / 1 + 5 / 2 + 6 / 3)),
        ("xcba", (1 / 2 + 3 / 3 + 6 / 4) / 7.5),
        ("x", 0),
    ],
)
def test_compute_gap_worked_example_matches(ranking, expected):
    assert compute_gap(list(ranking), {"a": 3, "b": 2, "c": 1}) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(3))
def test_substitution_random_model_matches_naive_implementation(seed):
    model, rng = RandomModel(seed), np.random.default_rng(seed)
    items, expected = [], {"local_sim": [], "global_sim": []}
    for _ in range(25):
        word, *candidates = rng.permutation(WORDS)[:9].tolist()
        gold = dict(zip(rng.permutation(candidates)[:3].tolist(), rng.integers(1, 6, 3).tolist(), strict=True))
        left_count = int(rng.integers(1, 5))
        context = Context("w1 " * left_count, " w2", word)
        items.append(SubstitutionInstance(word, context, [*gold, "oov"], [*gold.values(), 9], [*candidates, "oov"]))
        sense = model.senses[word][left_count % len(model.senses[word])]
        similarities = {
            "local_sim": [max(compute_cosine(sense, vector) for vector in model.senses[other]) for other in candidates],
            "global_sim": [compute_cosine(model.globals[word], model.globals[other]) for other in candidates],
        }
        for measure, values in similarities.items():
            weights = [gold.get(candidates[index], 0) for index in np.argsort(values)[::-1]]
            actual, ideal = (
                sum(np.mean(order[: index + 1]) for index in np.flatnonzero(order))
                for order in (weights, sorted(weights, reverse=True))
            )
            expected[measure].append(actual / ideal)
    items += [items[0]._replace(word="oov"), items[0]._replace(gold=["oov"], gold_weights=[1], candidates=["oov"])]
    evaluation = evaluate_task(model, SubstitutionTask(items))
    for measure, values in expected.items():
        score = get_score(evaluation, measure, "gap")
        assert (score.value, score.covered_count, score.total_count) == (pytest.approx(np.mean(values)), 25, 27)
    assert get_score(evaluation, "random_sim", "gap").value != get_score(evaluation, "local_sim", "gap").value


@pytest.mark.parametrize("seed", range(3))
def test_outliers_random_model_matches_naive_implementation(seed):
    model, rng = RandomModel(seed), np.random.default_rng(seed)
    cases = [rng.permutation(WORDS)[:9].tolist() for _ in range(15)]
    task = OutlierTask([OutlierCase(words[:8], words[8]) for words in [*cases, ["oov", *cases[0][1:]]]])
    evaluation = evaluate_task(model, task)
    for measure, vectors in ("max_sim", model.senses), ("global_sim", {k: [v] for k, v in model.globals.items()}):
        positions = []
        for words in cases:
            scores = {
                word: max(
                    sum(max(compute_cosine(sense, v) for v in vectors[other]) for other in words if other != word)
                    for sense in vectors[word]
                )
                for word in words
            }
            positions.append(sorted(words, key=scores.get, reverse=True).index(words[8]))
        assert get_score(evaluation, measure, "opp").value == pytest.approx(np.mean(positions) / 8)
        assert get_score(evaluation, measure, "accuracy").value == pytest.approx(positions.count(8) / 15)
        assert get_score(evaluation, measure, "accuracy").covered_count == 15


def test_outliers_ambiguous_member_is_resolved_only_by_senses(tmp_path):
    rows = ["owl 1 0 0", "heron 1 0 0", "bee 1 1 0", "crane 0 0 1", "crane#0 0 0 1", "crane#1 1 0 0"]
    (tmp_path / "vectors.txt").write_text("\n".join(["6 3", *rows, ""]))
    task = OutlierTask([OutlierCase(["owl", "heron", "crane"], "bee")])
    evaluation = evaluate_task(msemb.load(tmp_path / "vectors.txt"), task)
    values = {(score.key.measure, score.key.metric): score.value for score in evaluation.scores}
    assert values == {
        ("max_sim", "accuracy"): 1,
        ("max_sim", "opp"): 1,
        ("global_sim", "accuracy"): 0,
        ("global_sim", "opp"): pytest.approx(2 / 3),
    }
    assert BenchmarkSuite({"task": task}, []).resolve_objective(None).measure == "max_sim"


def test_outliers_identical_vectors_score_zero():
    model = RandomModel(0)
    model.senses = dict.fromkeys(WORDS, np.ones((1, 6)))
    evaluation = evaluate_task(model, OutlierTask([OutlierCase(WORDS[:8], WORDS[8])]))
    assert get_score(evaluation, "max_sim", "accuracy").value == 0


def test_load_lexical_substitution_published_quirks_are_handled(tmp_path):
    files = {
        "test": b"bar.n.v\t3\t1\tna\xefve bars close\nbar.n\t4\t0\tbar\nbar.n\t5\t0\tbar\n",
        "test.gold": b"bar.n.v 3 :: pub 3;wine bar 2;rod  1;rod 1;\nbar.n 4 :: well-lit 1;\n",
        "trial": "bar.n\t1\t2\tthe café bar\n".encode(),
        "trial.gold": b"bar.n 1 :: pub 1;\n",
        "candidates": b"bar.n::rod ;wine bar;pub;well-lit;rod\n",
    }
    task = loaders.load_lexical_substitution(*write_files(tmp_path, files))
    assert task.items == [
        ("bar", ("naïve ", " close", "bars"), ["pub", "rod"], [3, 2], ["pub", "rod"]),
        ("bar", ("the café ", "", "bar"), ["pub"], [1], ["pub", "rod"]),
    ]
    subsets = {name: mask.tolist() for name, mask in task.subsets.items()}
    assert subsets == {"test": [True, False], "dev": [False, True], "all": [True, True]}


def test_load_outliers_eighth_word_is_a_member(tmp_path):
    text = "\n".join(WORDS[:8]) + "\n\n" + " \n".join(WORDS[8:16])
    complete_path, truncated_path = write_files(tmp_path, {"complete": text.encode(), "truncated": text[:20].encode()})
    assert loaders.load_outliers(complete_path).items == [(WORDS[:8], word) for word in WORDS[8:16]]
    with pytest.raises(MsembError, match="expected 16 words"):
        loaders.load_outliers(truncated_path)


def test_load_coarsewsd_dev_subset_excludes_bow(tmp_path):
    files = {
        f"{word}/{split}.{kind}.txt": content.encode()
        for word in ("bank", "bow")
        for split in ("test", "train")
        for kind, content in (("data", f"2\t5\xa0km {word} .\n0\t{word} w1\n"), ("gold", "0\n1\n"))
    }
    task = loaders.load_coarsewsd(*write_files(tmp_path, files))
    assert task.items[0] == ("bank", ("5 km ", " .", "bank"), "0", "bank")
    assert [item.word for item in task.items] == ["bank", "bank", "bow", "bow", "bank", "bank"]
    assert task.subsets["dev"].tolist() == [False] * 4 + [True] * 2
    assert any("tuning set" in note for note in evaluate_task(RandomModel(0), task).notes)


def test_load_wsiatscale_uses_first_annotator(tmp_path):
    content = b'word\ttext\tann#1\tann#2\nseal\t" It was @ @ Sealed @ @ .\tclose\tstamp\n'
    task = loaders.load_wsiatscale(*write_files(tmp_path, {"examples.tsv": content}))
    assert task.items == [("seal", ('" It was ', " .", "Sealed"), "close", "seal")]


def test_load_senseval3_maps_first_sense_and_excludes_held_out_words(tmp_path):
    def format_lexelt(item, *ids):
        instances = (f'<instance id="{id_}"><context>\né <head>Arms</head> &amp;\n</context></instance>' for id_ in ids)
        return f'<lexelt item="{item}">{"".join(instances)}</lexelt>'

    body = format_lexelt("arm.n", "a", "b", "c") + format_lexelt("note.v", "d")
    files = {
        "data": f'<?xml version="1.0" encoding="iso-8859-1" ?><corpus>{body}</corpus>'.encode("latin-1"),
        "key": b"arm.n a child other\narm.n b U\narm.n c other U\nnote.v d other\n",
        "map": b"child 2 parent\nother\n",
    }
    paths = write_files(tmp_path, files)
    expected = [("arm", ("é ", " &", "Arms"), label, "arm.n") for label in ("parent", "other")]
    assert loaders.load_senseval3(*paths).items == expected
    paths[0].write_bytes(files["data"][:-5])
    with pytest.raises(MsembError, match="expected Senseval XML"):
        loaders.load_senseval3(*paths)
