"""One module a command. Its arguments are in `arguments`, so that help need not import it."""
