# AN4: 40 minutes of spelled names, numbers and dates, from 74 speakers.
#
#   senone download an4
#   senone train an4 --recipe an4 --systems tri,sat,tdnn
#
# The archive has a lexicon and a language model. These are the defaults that are most worth changing;
# null follows the amount of speech.
corpus:
  dev_share: 0.1  # AN4 has no dev set, so this share of the training speakers becomes one.
tri: {senones: null, gaussians: null}
lda: {splice: 4, dimension: 40}
sat: {senones: null, gaussians: null, adaptation: fmllr}
tdnn: {width: null, epochs: null}
