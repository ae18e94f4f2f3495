"""One module a command. Each imports what is slow inside `run`, so that help is quick."""
