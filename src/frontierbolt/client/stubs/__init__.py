"""Generated from protos/urlfrontier.proto by scripts/stubs.py. Do not edit."""
