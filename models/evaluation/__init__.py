"""How good a model is: at training, and on labelled photos."""
