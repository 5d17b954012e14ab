"""One module per classification method, their shared trainers, and the registry."""
