# Mini LibriSpeech: five hours of read books.
#
#   senone download minilibri
#   senone train minilibri --recipe minilibri --systems sat,sat+ngram,chain
#
# Pronunciations come from CMUdict. The archives have no language model, and their transcripts make a poor one: put
# books into the corpus as lm_text.txt, or a model as lm.arpa. These are the defaults that are most worth changing;
# null follows the amount of speech.
corpus:
  test_share: 0.1  # There is no test set, so this share of the training speakers becomes one.
lm: {order: 3, max_ngrams: 300000}
mono: {max_hours: 0.75}
sat: {senones: null, gaussians: null}
chain: {effort: 1}
search: {beam: 12, max_active: 3000}
