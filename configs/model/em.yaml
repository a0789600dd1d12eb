# @package _global_
model:
  name: em
  senses: 3
  top_words: 6000
