"""The task types. Each defines how a model's predictions are computed and scored."""
