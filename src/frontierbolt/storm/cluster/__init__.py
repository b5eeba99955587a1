"""A Storm cluster: the client for Nimbus, and the jar that carries a topology to the workers."""
