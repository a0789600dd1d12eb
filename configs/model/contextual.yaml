# @package _global_
# The settings of model=anchored, and a transformer for the most ambiguous words.
window: 3
negatives: 10
epochs: 4
model:
  name: contextual
  senses: 8
  sense_epochs: 1
  top_words: 20
