# The Free Spoken Digit Dataset: single digits from a few speakers, at 8 kHz.
#
#   senone download fsdd
#   senone train fsdd --recipe fsdd --systems mono,tri
#
# Pronunciations come from CMUdict. Null follows the amount of speech.
corpus:
  sample_rate: 8000
lm:
  order: 2  # Each recording is one word, which a bigram can say.
mono: {states: 3, gaussians: null}
tri: {senones: null, gaussians: null}
