name: 98-1-1
test: 0.01
validation: 0.01
