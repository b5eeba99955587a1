"""`python -m frontierbolt` is the `frontierbolt` command."""

from frontierbolt.cli.main import main

if __name__ == "__main__":
    main()
