pytest_plugins = ["support.frontiers"]
