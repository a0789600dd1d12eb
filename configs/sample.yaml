# The preset for corpus=sample, which has 2 million tokens. The user's overrides take precedence.
# It applies to every model, so it must not set `model.*`, whose meaning differs between them.
dim: 100
epochs: 6
