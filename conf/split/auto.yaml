name: auto # 80-20, from 100,000 rows 80-10-10, from a million 98-1-1
