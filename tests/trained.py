"""Small trained models, cached on disk for the tests that only read them."""

from pathlib import Path

import msemb

MODEL_OVERRIDES = {
    "skipgram": {},
    "mssg": {"senses": 2, "top_words": 6},
    "np_mssg": {"top_words": 6},
    "ms_cbow": {"senses": 2, "top_words": 6},
    "em": {"senses": 2, "top_words": 6},
    "anchored": {},
}
SENSE_MODELS = ["mssg", "np_mssg", "em", "anchored"]
RIVER_CONTEXT, MONEY_CONTEXT = "ariver briver criver bank driver eriver", "amoney bmoney cmoney bank dmoney emoney"


def get_trained_model(train_settings, model_name="mssg"):
    """Load a model of the topic corpus, in which `bank` has two meanings, training it on first use.

    The returned model's `name` is its checkpoint directory.
    """
    directory = Path(train_settings["corpus"]).parent / f"trained-{model_name}"
    if not directory.exists():
        msemb.train(model=model_name, out=directory, **train_settings | {"epochs": 10} | MODEL_OVERRIDES[model_name])
    return msemb.load(directory)
