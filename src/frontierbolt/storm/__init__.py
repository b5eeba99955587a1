"""Apache Storm: the multilang protocol, the components' base classes, and local mode."""
