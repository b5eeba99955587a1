"""From a fetch's outcome to a page's record and the links to follow. No I/O."""
