"""One module for each command. Their functions are the Python API, and cli/ calls them."""
