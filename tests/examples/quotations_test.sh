#!/usr/bin/env bash
# quotations_test.sh ROOT: the docs cannot drift from the examples.
#
# A cpp or text block is a quotation if the paragraph before it links to a file in apps/examples.
#   1. A quotation is consecutive whole lines of that file, and all of the file if it is an output.
#   2. In the README and the library's manual, every cpp block is a quotation.
#   3. Every example is quoted somewhere.
set -euo pipefail
shopt -s globstar nullglob
cd "$1"

status=0
declare -A quoted
complain() {
  echo "$1"
  status=1
}

# check WHERE FILE BLOCK
check() {
  quoted[$2]=1
  if [[ ! -f $2 ]]; then
    complain "$1: there is no $2"
  elif [[ $2 == *.out ]]; then
    [[ $(<"$2")$'\n' == "$3" ]] || complain "$1: the block differs from $2"
  else
    [[ $'\n'$(<"$2")$'\n' == *$'\n'"$3"* ]] || complain "$1: the block is not verbatim from $2"
  fi
}

link='\]\((\.\./)*(apps/examples/[^)]+)\)'
for page in README.md docs/**/*.md; do
  number=0 start=0 file="" previous=""
  while IFS= read -r line; do
    number=$((number + 1))
    if ((start == 0)) && [[ $line == '```'* ]]; then
      start=$number language=${line#'```'} block=""
    elif ((start == 0)); then
      if [[ -n $line && -z $previous ]]; then file=""; fi
      if [[ $line =~ $link ]]; then file=${BASH_REMATCH[2]}; fi
    elif [[ $line != '```' ]]; then
      block+=$line$'\n'
    else
      if [[ -n $file && $language =~ ^(cpp|text)$ ]]; then
        check "$page:$start" "$file" "$block"
      elif [[ $language == cpp && $page =~ ^(README|docs/library/|docs/scheduler-) ]]; then
        complain "$page:$start: the paragraph before this code links to no example"
      fi
      start=0 file=""
    fi
    previous=$line
  done <"$page"
done

for example in apps/examples/*.{cpp,cu}; do
  [[ -v quoted[$example] ]] || complain "$example: no page quotes it"
done
exit "$status"
