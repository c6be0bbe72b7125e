# Every system at a size that trains in seconds, to try an installation, a cluster or a corpus's layout.
#
#   senone train CORPUS --recipe tiny --systems all
#
# The models are far worse than the default ones.
mono: {iterations: 10}
tri: &gmm {iterations: 4, realign_every: 2}
lda: *gmm
sat: *gmm
sgmm: {iterations: 6}
dnn: {epochs: 3, width: 64, layers: 2}
tdnn: {epochs: 3, width: 64}
cnn: &network {epochs: 5, width: 64, batch_targets: 256}
lstm: {<<: *network, layers: 1}
blstm: {<<: *network, layers: 1}
chain: {<<: *network, strides: [1, 1]}
best: {<<: *network, strides: [1, 2], epochs: 2}
attributes: {epochs: 4, width: 48, layers: 2}
tandem: *gmm
crf: {iterations: 15}
attention: {epochs: 8, width: 32, layers: 1}
