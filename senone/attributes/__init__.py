"""Speech attributes: networks that give each frame posteriors of phones and of phonological features."""
