#!/usr/bin/env bash
# One stage of Kaldi's stock recipe, in the current folder: kaldi.sh STAGE ARGUMENT...
# KALDI_BIN is bin/ of conda-forge's kaldi package, and KALDI_EGS is egs/wsj/s5 of a Kaldi checkout.
set -euo pipefail
export PATH=$PWD/utils:$KALDI_BIN:$PATH LC_ALL=C OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 PYTHONUTF8=1
jobs=${JOBS:-2}

features() { # CORPUS SAMPLE_RATE
  ln -sfn "$KALDI_EGS/steps" "$KALDI_EGS/utils" .
  mkdir -p conf data/dict
  : >path.sh
  printf -- '--use-energy=false\n--sample-frequency=%s\n' "$2" >conf/mfcc.conf
  for split in train dev test; do
    cp -r "$1/$split" data/
    utils/utt2spk_to_spk2utt.pl "data/$split/utt2spk" >"data/$split/spk2utt"
    steps/make_mfcc.sh --nj "$jobs" "data/$split"
    steps/compute_cmvn_stats.sh "data/$split"
  done
}

language() { # CORPUS
  { echo '<UNK> SPN'; cat "$1/lexicon.txt"; } | sort -u >data/dict/lexicon.txt
  printf 'SIL\nSPN\n' >data/dict/silence_phones.txt
  echo SIL >data/dict/optional_silence.txt
  cut -d' ' -f2- "$1/lexicon.txt" | tr ' ' '\n' | sort -u >data/dict/nonsilence_phones.txt
  utils/prepare_lang.sh data/dict '<UNK>' data/lang_tmp data/lang
  gzip -cdf "$1"/lm.arpa* | arpa2fst --disambig-symbol='#0' --read-symbol-table=data/lang/words.txt - data/lang/G.fst
}

mono() { # SHORTEST_UTTERANCES, or 0 for all
  local data=data/train
  if (($1)); then
    data=data/train_short
    utils/subset_data_dir.sh --shortest data/train "$1" $data
  fi
  steps/train_mono.sh --nj "$jobs" $data data/lang exp/mono
}

tied() { # SCRIPT FROM TO LEAVES GAUSSIANS
  steps/align_si.sh --nj "$jobs" data/train data/lang "exp/$2" "exp/$2_ali"
  "steps/$1" "$4" "$5" data/train data/lang "exp/$2_ali" "exp/$3"
}

chain_inputs() { # LEAVES TRAIN, which is train or, with speed perturbation, train_sp
  { cat conf/mfcc.conf; printf -- '--num-mel-bins=40\n--num-ceps=40\n--low-freq=20\n--high-freq=-200\n'; } >conf/hires.conf
  if [[ $2 == train_sp ]]; then
    utils/data/perturb_data_dir_speed_3way.sh data/train data/train_sp
    steps/make_mfcc.sh --nj "$jobs" data/train_sp
    steps/compute_cmvn_stats.sh data/train_sp
  fi
  for split in "$2" dev test; do
    utils/copy_data_dir.sh "data/$split" "data/${split}_hires"
    steps/make_mfcc.sh --nj "$jobs" --mfcc-config conf/hires.conf "data/${split}_hires"
    steps/compute_cmvn_stats.sh "data/${split}_hires"
  done
  steps/align_fmllr_lats.sh --nj "$jobs" --generate-ali-from-lats true "data/$2" data/lang exp/sat exp/sat_lats
  cp -rT data/lang data/lang_chain
  steps/nnet3/chain/gen_topo.py "$(<data/lang/phones/nonsilence.csl)" "$(<data/lang/phones/silence.csl)" >data/lang_chain/topo
  steps/nnet3/chain/build_tree.sh --frame-subsampling-factor 3 --context-opts '--context-width=2 --central-position=1' \
    "$1" "data/$2" data/lang_chain exp/sat_lats exp/chain_tree
}

chain() { # EPOCHS TRAIN: a factorised TDNN that is small enough for a CPU, without i-vectors
  local pdfs l2=l2-regularize=0.03 layer=1 configs=exp/chain/configs
  pdfs=$(tree-info exp/chain_tree/tree | awk '/num-pdfs/ {print $2}')
  mkdir -p $configs
  {
    echo 'input dim=40 name=input'
    echo 'batchnorm-component name=norm input=input'
    echo "relu-batchnorm-layer name=tdnn1 $l2 dim=384 input=Append(-1,0,1)"
    for stride in 1 1 0 3 3 3 3 3; do
      echo "tdnnf-layer name=tdnnf$((++layer)) $l2 bypass-scale=0.66 dim=384 bottleneck-dim=64 time-stride=$stride"
    done
    echo "linear-component name=shared dim=128 $l2 orthonormal-constraint=-1.0"
    echo "prefinal-layer name=prefinal-chain input=shared $l2 small-dim=128 big-dim=384"
    echo "output-layer name=output include-log-softmax=false dim=$pdfs l2-regularize=0.015"
    echo "prefinal-layer name=prefinal-xent input=shared $l2 small-dim=128 big-dim=384"
    echo "output-layer name=output-xent dim=$pdfs learning-rate-factor=5 l2-regularize=0.015"
  } >$configs/network.xconfig
  steps/nnet3/xconfig_to_configs.py --xconfig-file $configs/network.xconfig --config-dir $configs
  steps/nnet3/chain/train.py --stage -10 --cmd run.pl --use-gpu no --dir exp/chain \
    --feat-dir "data/$2_hires" --tree-dir exp/chain_tree --lat-dir exp/sat_lats \
    --feat.cmvn-opts '--norm-means=true --norm-vars=false' \
    --chain.xent-regularize 0.1 --chain.leaky-hmm-coefficient 0.1 --chain.l2-regularize 0 \
    --chain.apply-deriv-weights false --chain.lm-opts=--num-extra-lm-states=200 \
    --trainer.num-epochs "$1" --trainer.frames-per-iter 700000 --trainer.max-param-change 2 \
    --trainer.num-chunk-per-minibatch 64,32 --egs.chunk-width 140,100,60 \
    --egs.opts '--frames-overlap-per-eg 0 --num-utts-subset 30' \
    --trainer.optimization.num-jobs-initial "$jobs" --trainer.optimization.num-jobs-final "$jobs" \
    --trainer.optimization.initial-effective-lrate 0.002 --trainer.optimization.final-effective-lrate 0.0002
}

graph() { # SYSTEM
  local options=()
  [[ $1 != chain ]] || options=(--self-loop-scale 1.0)
  utils/mkgraph.sh "${options[@]}" data/lang "exp/$1" "exp/$1/graph"
}

decode() { # SYSTEM BEAM SPLIT...
  local command=(steps/decode.sh --beam "$2") features=
  [[ $1 != sat ]] || command=(steps/decode_fmllr.sh --beam "$2")
  [[ $1 != chain ]] || command=(steps/nnet3/decode.sh --acwt 1 --post-decode-acwt 10 --frames-per-chunk 140) features=_hires
  for split in "${@:3}"; do
    rm -rf "exp/$1/decode_$split" "exp/$1/decode_$split.si"
    "${command[@]}" --nj "$jobs" --skip-scoring true "exp/$1/graph" "data/$split$features" "exp/$1/decode_$split"
  done
}

errors() { # SYSTEM SPLIT LM_WEIGHT PENALTY: prints the errors and the words
  lattice-scale --inv-acoustic-scale="$3" "ark:gzip -cd exp/$1/decode_$2/lat.*.gz|" ark:- |
    lattice-add-penalty --word-ins-penalty="$4" ark:- ark:- | lattice-best-path ark:- ark,t:- |
    utils/int2sym.pl -f 2- data/lang/words.txt | sed 's/ <UNK>//g' |
    compute-wer --text --mode=all "ark:data/$2/text" ark:- | awk '/^%WER/ {print $4, $6 + 0}'
}

score() { # SYSTEM SPLIT...: chooses the LM weight and word penalty on dev, and writes errors.SPLIT
  local weight penalty
  read -r _ _ weight penalty < <(
    for weight in 8 10 12 14 16 18 20; do for penalty in 0 0.5 1; do
      echo "$(errors "$1" dev $weight $penalty) $weight $penalty"
    done; done | sort -n | sed -n 1p)
  for split in "${@:2}"; do errors "$1" "$split" "$weight" "$penalty" >"exp/$1/errors.$split"; done
}

"$@"
