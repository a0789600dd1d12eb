# The settings and their defaults are in msemb/settings/evaluate.py, and in `python evaluate.py --help`.
defaults:
  - evaluate_settings
  - quiet_hydra
  - _self_
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none  # It would print library logs, such as fontTools' for every PDF.
