"""The Parquet tables: their columns, the rows that a journal gives, and writing them."""
