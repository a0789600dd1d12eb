# @package hydra.sweeper
# The plugin minimizes by default.
direction: ${objective_direction:${objective},${benchmarks}}
