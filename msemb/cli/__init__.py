"""The command-line interface. Commands defer heavy imports until they run, which keeps `--help` fast."""
