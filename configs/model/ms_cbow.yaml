# @package _global_
model:
  name: ms_cbow
  senses: 3
  top_words: 6000
