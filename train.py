"""Train a model: python train.py model=mssg window=5. See --help."""

import sys

from msemb.cli.train import main

if __name__ == "__main__":
    main(sys.argv[1:])
