# The settings and their defaults are in msemb/settings/train.py, and in `python train.py --help`.
# A value added at the end of this file acts as a command-line override.
defaults:
  # This only selects a preset: train_settings masks its values, which msemb.settings applies itself.
  - model: anchored
  - train_settings
  - quiet_hydra
  - optional sweeper_defaults: ${hydra/sweeper}
  - _self_
  - override hydra/job_logging: none
