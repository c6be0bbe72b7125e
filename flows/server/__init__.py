"""The Prefect server and worker that Senone starts, and how commands find them."""
