# yesno: one man saying yes and no in Hebrew, eight times a recording, at 8 kHz.
#
#   senone download yesno
#   senone train yesno --recipe yesno --systems mono
#
# Null follows the amount of speech.
corpus:
  sample_rate: 8000
lm:
  order: 1  # The words come in random order, so longer n-grams would learn only chance.
mono: {states: 3, gaussians: null}
