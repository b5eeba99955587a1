"""The `frontierbolt` command. Each subcommand is the module of its name."""
