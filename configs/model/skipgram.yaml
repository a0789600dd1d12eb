# @package _global_
model:
  name: skipgram
