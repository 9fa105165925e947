"""The two papers at work: the shipped `deit` and `concat` models, and the experiments of `wattwho reproduce`."""
