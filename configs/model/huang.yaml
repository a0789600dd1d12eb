# @package _global_
model:
  name: huang
  senses: 3
  top_words: 6000
  warmup: 0.5
