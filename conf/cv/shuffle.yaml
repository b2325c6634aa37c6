name: shuffle
