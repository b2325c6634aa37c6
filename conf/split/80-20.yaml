name: 80-20
test: 0.2
