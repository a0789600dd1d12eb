# @package _global_
model:
  name: np_mssg
  senses: 8
  top_words: 6000
