"""From recordings to timed words, and the files that hold them."""
