#!/usr/bin/env bash
# One stage of Kaldi's stock GMM recipe, in the current folder: kaldi.sh STAGE ARGUMENT...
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

graph() { # SYSTEM
  utils/mkgraph.sh data/lang "exp/$1" "exp/$1/graph"
}

decode() { # SYSTEM BEAM SPLIT...
  local script=decode.sh
  [[ $1 != sat ]] || script=decode_fmllr.sh
  for split in "${@:3}"; do
    rm -rf "exp/$1/decode_$split" "exp/$1/decode_$split.si"
    "steps/$script" --nj "$jobs" --beam "$2" --skip-scoring true "exp/$1/graph" "data/$split" "exp/$1/decode_$split"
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
