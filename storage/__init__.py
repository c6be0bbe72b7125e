"""The workspace: content-keyed artifacts and their Parquet schemas."""
