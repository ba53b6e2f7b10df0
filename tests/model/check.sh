#!/usr/bin/env bash
# check.sh MODEL [RULE...]: SPIN tries every interleaving of the model and has to find no fault.
# Without any one of the rules it has to find one, which shows that the model can.
set -euo pipefail
model=$1
shift
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cp "$model" "$folder/model.pml"
cd "$folder"

verify() {
  spin "$@" -a model.pml
  cc -w -O0 -DSAFETY -DNOFAIR -o pan pan.c
  ./pan -m2000000 -w24 >report
}

verify
cat report
grep -q 'errors: 0' report
if grep -qE 'too small|not completed' report; then exit 1; fi
for rule; do
  verify "-DWITHOUT_$rule"
  grep -q 'errors: 1' report || { echo "The model passes without rule $rule"; exit 1; }
done
