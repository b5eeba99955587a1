import signal

pytest_plugins = ["support.buckets", "support.frontiers"]

# A shell's background job ignores SIGINT, and so would the commands that the tests send it to.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_make_parametrize_id(val, argname):
    """Keep bytes out of test names: a gzip header holds the time, and workers must agree."""
    return argname if isinstance(val, bytes) else None
