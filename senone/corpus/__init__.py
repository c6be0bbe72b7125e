"""Reading recordings and their transcripts."""
