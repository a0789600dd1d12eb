# @package _global_
model:
  name: cbow
