# The network of Chorowski and others (2015): three layers of 256 GRUs in each direction at the full frame rate, and
# 10 filters of width 201, trained on whole utterances with no auxiliary loss and no augmentation.
#
#   senone train CORPUS --recipe attention-paper --systems attention --set unit=phone
#
# It is for comparison: the default `attention` is far smaller and quicker to train.
attention:
  cell: gru
  layers: 3
  width: 256
  scorer_width: 512
  subsampling: 1
  filters: 10
  filter_frames: 201
  guidance: 0
  frame_loss: 0
  label_smoothing: 0
  dropout: 0
  mixing: 0
  longest_frames: 800
  batch_frames: 2000
  learning_rate: 0.003
  augmented: 0
  search: {hypotheses: 10, window: null, longest_pause: null}
