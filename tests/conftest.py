import signal

pytest_plugins = ["support.frontiers"]

# A shell's background job ignores SIGINT, and so would the commands that the tests send it to.
signal.signal(signal.SIGINT, signal.default_int_handler)
