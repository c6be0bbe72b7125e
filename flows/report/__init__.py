"""A run's findings, written once and rendered twice: as Prefect artifacts, and as one HTML file."""
