"""The child process that holds the models, and the app's side of the pipe to it."""
