# @package _global_
# The global vectors use a narrow window, because sense induction adds topical context.
# One fewer epoch offsets the time of sense induction.
window: 3
negatives: 10
epochs: 4
model:
  name: anchored
  senses: 8
  sense_epochs: 1
