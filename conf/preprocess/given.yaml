name: given # X as it was passed to runner.run; for a file, the same as raw
