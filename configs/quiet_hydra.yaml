# msemb creates its own output directories, so Hydra's are disabled.
hydra:
  run:
    dir: .
  sweep:
    subdir: ${hydra.job.num}
  output_subdir: null
