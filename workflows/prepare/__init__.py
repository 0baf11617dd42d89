"""Ray Data jobs that turn those tables into Parquet shards of numbers."""
