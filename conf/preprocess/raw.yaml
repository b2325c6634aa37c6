name: raw # the typed DataFrame, with missing values and categories as they are
