name: time_series
