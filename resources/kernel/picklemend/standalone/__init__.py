"""The plugin with no client: an IPython extension that prints the facts."""
