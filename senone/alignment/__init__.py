"""Transcripts to times, for utterances and for long recordings."""
