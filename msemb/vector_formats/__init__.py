"""Readers and writers of other tools' vector files, one module per format. `dispatch` has the entry points."""
