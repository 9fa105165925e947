"""One module for each command. Heavy imports stay inside the functions, so that `--help` is quick."""
