# The classic hybrid DNN: filter banks and pitch, 21 frames, four sigmoid layers of 1,024 units, and plain SGD.
#
#   senone train CORPUS --recipe classic-dnn --systems dnn
#
# It is for comparison: the default `dnn` is far smaller and quicker to train.
fbank:
  pitch: true
dnn:
  spliced_frames: 21
  layers: 4
  width: 1024
  activation: sigmoid
  batch_norm: false
  dropout: 0
  optimizer: sgd
  learning_rate: 1
  weight_decay: 0
