def pytest_configure(config):
    config.pluginmanager.import_plugin("e2e.skips")
