"""The commands of `senone`. Each imports what it needs only when it runs."""
