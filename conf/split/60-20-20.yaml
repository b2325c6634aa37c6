name: 60-20-20
test: 0.2
validation: 0.2
