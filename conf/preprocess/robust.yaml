name: robust
