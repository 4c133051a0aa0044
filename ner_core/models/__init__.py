"""The model protocol, the output heads and the model families."""
