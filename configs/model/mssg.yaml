# @package _global_
model:
  name: mssg
  senses: 3
  top_words: 6000
