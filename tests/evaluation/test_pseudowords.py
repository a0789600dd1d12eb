import numpy as np
import pytest

import msemb
from msemb.evaluation.pseudowords import score_separation


def test_separation_is_scored_on_held_out_occurrences():
    # Sense 0 maps to the first word, and sense 1 to the second. Sense 2 is unseen, and maps to the majority: the first.
    sense_ids = np.array([0, 0, 0, 1, 1, *[0, 1, 1, 2, 2]])
    is_second_word = np.array([0, 0, 0, 1, 1, *[1, 1, 1, 0, 0]], bool)
    # Of ten held-out pairs, two share a sense, four share a word and two share both: ARI = (2 - 0.8) / (3 - 0.8).
    expected = {"accuracy": 0.8, "majority": 0.4, "ari": 1.2 / 2.2}
    assert score_separation(sense_ids, is_second_word).to_dict() == pytest.approx(expected)


@pytest.mark.parametrize("model_name", ["mssg", "anchored"])
def test_pseudowords_outside_top_words_are_still_disambiguated(model_name, small_train_settings):
    model = msemb.train(model=model_name, **small_train_settings | {"epochs": 10}, pseudowords=12, top_words=1)
    pairs, by_ratio = (model.summary["pseudowords"][key] for key in ("pairs", "by_ratio"))
    cross_topic_pairs = [
        pair for pair in pairs if pair["ratio"] <= 2 and len({word[1:] for word in pair["words"]}) == 2
    ]
    assert np.mean([pair["accuracy"] for pair in cross_topic_pairs if "bank" not in pair["words"]]) > 0.9
    assert by_ratio[0]["accuracy"] == pytest.approx(np.mean([pair["accuracy"] for pair in pairs if pair["ratio"] == 1]))
    assert sum(means["pairs"] for means in by_ratio) == 12


def test_single_sense_model_scores_majority_baseline_and_init_keeps_its_pairs(small_train_settings, tmp_path, caplog):
    pairs = msemb.train(model="skipgram", **small_train_settings, pseudowords=6, out=tmp_path).summary["pseudowords"][
        "pairs"
    ]
    assert all(pair["accuracy"] == pair["majority"] for pair in pairs)
    summary = msemb.train(model="anchored", init=tmp_path, threads=1, device="cpu").summary
    assert summary["diagnostic"]
    assert [pair["words"] for pair in summary["pseudowords"]["pairs"]] == [pair["words"] for pair in pairs]
    assert "+".join(pairs[0]["words"]) in msemb.load(tmp_path)
    assert "diagnostic" in caplog.text
