from msemb.settings import list_model_names


def list_self_contained_model_names():
    """Return the models that train from a corpus alone. `contextual` needs a transformer, and has its own tests."""
    return [name for name in list_model_names() if name != "contextual"]
