"""Training the model that says when a programme has finished."""
