name: lpo
