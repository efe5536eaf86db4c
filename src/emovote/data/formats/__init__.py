"""Users' files as tables, read and written row by row: CSV, TSV, Excel, JSON Lines and Parquet."""
