name: 70-30
test: 0.3
