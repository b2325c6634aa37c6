name: 80-10-10
test: 0.1
validation: 0.1
