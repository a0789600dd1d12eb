# @package _global_
model:
  name: crp
  senses: 5
  top_words: 6000
