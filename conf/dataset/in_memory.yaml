name: in_memory # what runner.run(data=...) saves in config.yaml
