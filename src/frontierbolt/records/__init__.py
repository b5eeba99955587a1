"""Page records: the sinks that store them, and the code that reads and exports them."""
