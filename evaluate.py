"""Score a model: python evaluate.py ckpt=checkpoints/NAME. See --help."""

import sys

from msemb.cli.evaluate import main

if __name__ == "__main__":
    main(sys.argv[1:])
