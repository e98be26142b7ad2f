#!/usr/bin/env bash
# Sourced by ci/clients: the steps that every program goes through, and what each step must show.
#
# The first step runs the program alone, on real ROCr over the simulated driver. That run is the baseline: every other
# step must give the program's result and its number of dispatches again. The driver counts those dispatches itself,
# so the number owes nothing to hsareplay.
# shellcheck disable=SC2154  # ci/clients and ci/client-list.sh set the variables that are only read here.

# shellcheck disable=SC2034  # For ci/clients.
steps=(plain record replay run checks seed trace counters debug rgp opencl playback)
declare -A outcomes
failures=0

# Loading a large library's code can keep a program from launching for longer than an RGP capture usually waits.
export HSAREPLAY_RGP_IDLE=1h

is_one_of() { [[ " ${*:2} " == *" $1 "* ]]; }

begin_client() {
  client_folder=$results/$1
  rm -rf "$client_folder"
  mkdir -p "$client_folder"
  outcomes=()
  programs=0
  all_dispatches=0
}

# Runs a function, which prints the reason if it fails, and enters the outcome in a column of the table.
# Usage: step COLUMN FUNCTION [ARGUMENT...]
step() {
  local reason
  if reason=$("${@:2}" 2>&1); then
    outcomes[$1]=${outcomes[$1]:-ok}
    return 0
  fi
  outcomes[$1]=FAIL
  failures=$((failures + 1))
  echo "FAIL ${client_folder##*/}, ${folder##*/}, $1: $reason"
}

fail() {
  echo "$*"
  return 1
}

# Usage: expect WHAT ACTUAL EXPECTED
expect() { [ "$2" = "$3" ] || fail "$1 is '$2', and should be '$3'"; }

# Runs a command, and keeps it and its output in NAME.command, NAME.out and NAME.err, and its time in
# NAME.microseconds. A NAME runs only once, so steps can share a run.
# Usage: launch NAME COMMAND...
launch() {
  local name=$folder/$1 status=0 start=${EPOCHREALTIME/[.,]/}
  set -- "${isolation[@]}" "${@:2}"
  if [ ! -e "$name.status" ]; then
    echo "cd ${folder@Q} && ${*@Q}" >"$name.command"
    (cd "$folder" && exec timeout --kill-after=5 "${time_limit:-120}" "$@") </dev/null >"$name.out" 2>"$name.err" ||
      status=$?
    echo $status >"$name.status"
    echo $((${EPOCHREALTIME/[.,]/} - start)) >"$name.microseconds"
  fi
  [ "$(<"$name.status")" = "${wanted_status:-0}" ] ||
    fail "exit status $(<"$name.status") from $name.command"$'\n'"$(tail --quiet --lines=6 "$name".{out,err})"
}

result_of() { grep --text --only-matching --extended-regexp "$result" "$folder/$1.out"; }

# Usage: repeats_result NAME COMMAND...
repeats_result() {
  local difference
  launch "$@" || return
  difference=$(diff <(result_of plain) <(result_of "$1")) ||
    fail "another result than the baseline's from $folder/$1.command"$'\n'"$difference"
}

# Usage: reports_ok NAME DISPATCHES
reports_ok() {
  expect "the outcome in $folder/$1.json" \
    "$(jq --raw-output '"\(.verdict) with \(.dispatches) dispatches"' "$folder/$1.json")" "ok with $2 dispatches"
}

traces() { find "$folder/traces" -name '*.hsatrace' | sort; }

# Applies a jq filter to the list of what `info` says of each trace.
from_traces() { jq --raw-output --slurp "$@" "$folder/info.json"; }

step_plain() {
  : >"$folder/dispatches"
  launch plain env SIMKFD_WITNESS="$folder/dispatches" "${on_driver[@]}" "${program[@]}" || return
  result_of plain >/dev/null || fail "$folder/plain.out has nothing that matches $result"
}

# A program that cannot share memory may fall back on something else, and so test nothing.
# Usage: has_shared FOLDER
has_shared() {
  local trace
  [ -n "${shares:-}" ] || return 0
  for trace in "$1"/*.hsatrace; do
    [ "$("$hsareplay" dump "$trace" | grep --count "< $shares = HSA_STATUS_SUCCESS")" -gt 0 ] ||
      fail "$trace has no successful call of $shares" || return
  done
}

step_record() {
  local trace
  repeats_result record "${on_runtime[@]}" "$hsareplay" record -o traces -- "${program[@]}" || return
  while read -r trace; do "$hsareplay" info --json "$trace" || return; done < <(traces) >"$folder/info.json"
  from_traces 'map(.kernels[]) | group_by(.demangled)[] | "\(map(.dispatches) | add) \(.[0].demangled)"' \
    >"$folder/kernels"
  awk -v unfollowed="${cooperative:-^$}" '$2 ~ unfollowed { $1 = 0 } { print }' "$folder/kernels" >"$folder/followed"
  expect "the recording in $folder/traces" \
    "$(from_traces 'def sum(key): map(key) | add;
      "\(length) traces, \(sum(if .complete then 0 else 1 end)) incomplete, \(sum(.dispatches)) dispatches, "
      + "\(sum(.missed_packets)) missed packets, \(sum(.unknown_calls)) unknown calls"')" \
    "${processes:-1} traces, 0 incomplete, $dispatches dispatches, 0 missed packets, 0 unknown calls" || return
  has_shared "$folder/traces" || return
  [[ $(<"$folder/kernels") == *"$kernel"* ]] || fail "$folder/kernels lacks $kernel"
}

# Each trace alone, and then a job's traces together.
# Usage: replays_ok FOLDER
replays_ok() {
  local trace number=0
  for trace in "$folder/$1"/*.hsatrace; do
    launch "$1-replay$number" "$hsareplay" replay "$trace" --report "$1-replay$number.json" &&
      reports_ok "$1-replay$number" "$("$hsareplay" info --json "$trace" | jq .dispatches)" || return
    number=$((number + 1))
  done
  [ $number -gt 1 ] || return 0
  launch "$1-replay" "$hsareplay" replay "$1" --report "$1-replay.json" && reports_ok "$1-replay" "$dispatches"
}

step_replay() { replays_ok traces; }

# On the default machine, as a user without a trace would run it. What shares memory is also recorded there.
step_run() {
  repeats_result run "$hsareplay" run "${mock_options[@]}" --report run.json -- "${program[@]}" &&
    reports_ok run "$dispatches" || return
  [ -n "${shares:-}" ] || return 0
  repeats_result mock-record "$hsareplay" run "${mock_options[@]}" -- "$hsareplay" record -o mock -- "${program[@]}" &&
    has_shared "$folder/mock" && replays_ok mock
}

# Several of the programs leave their own memory and streams to the exit, so only some are checked for leaks.
step_checks() {
  repeats_result checks "$hsareplay" run "${mock_options[@]}" --check "pointers,races${releases_all:+,leaks}" \
    --report checks.json -- "${program[@]}" && reports_ok checks "$dispatches"
}

# Usage: seeded_run NAME
seeded_run() {
  repeats_result "$1" "$hsareplay" run --device "$(traces | head -n 1)" --seed 1 --report "$1.json" \
    -- "${program[@]}" && reports_ok "$1" "$dispatches"
}

without_pids() { jq 'del(.processes[]?.pid)' "$1"; }

# On the recorded machine.
step_seed() {
  local number
  seeded_run seed || return
  [ -z "${unrepeatable:-}" ] || return 0
  if [ -n "${slow:-}" ]; then
    # Such a start computes for longer than a seed lets one thread keep the turn. Nothing else may cost control.
    expect "the other notes in $folder/seed.json" \
      "$(jq -c '[.notes[] | select(test("ran for seconds without a switching point") | not)]' "$folder/seed.json")" '[]'
    return
  fi
  expect "'controlled' in $folder/seed.json" "$(jq .controlled "$folder/seed.json")" true || return
  for ((number = 2; number <= ${seeded_runs:-2}; number++)); do
    seeded_run "seed$number" || return
    diff <(without_pids "$folder/seed.json") <(without_pids "$folder/seed$number.json") ||
      fail "run $number with the same seed gave another report" || return
  done
}

# The time depends on the machine and its load, so it is only shown.
show_cost_of_seed() {
  sort --numeric-sort "$folder"/seed*.microseconds | awk -v name="${folder##*/}" -v free="$(<"$folder/run.microseconds")" '
    { times[NR] = $1 }
    END {
      median = times[int((NR + 1) / 2)]
      printf "%s: a free run takes %.1f s, and the median of %d seeded ones %.1f s: %.1f times as long (the goal is 3 at most)\n",
        name, free / 1e6, NR, median / 1e6, median / free
    }'
}

# Each kernel that the agents follow must have a line for each of its dispatches, in the files of that name.
# Usage: lists_kernels FOLDER FILE
lists_kernels() {
  local count name
  while read -r count name; do
    expect "the number of lines for $name in $1's $2" \
      "$(find "$1" -name "$2" -exec cat {} + | grep --count --fixed-strings "\"$name\"")" "$count" || return
  done <"$folder/followed"
}

check_trace() {
  grep --quiet --recursive --include=hsa_api_trace.csv hsa_ "$1" || fail "$1 lists no HSA call" || return
  lists_kernels "$1" kernel_trace.csv
}

check_counters() { lists_kernels "$1" occupancy.csv; }

# A capture is of the GPU that gets the first dispatch. If there are several, threads race for that.
check_rgp() {
  local found wanted
  found=$(find "$1" -name capture.rgp -exec "$hsareplay" info --json {} \; | jq --slurp 'map(.dispatches) | add // 0')
  if [ -z "${several_gpus:-}" ]; then
    expect "the number of dispatches in $1's capture.rgp" "$found" \
      "$(awk '{ sum += $1 } END { print sum + 0 }' "$folder/followed")"
    return
  fi
  mapfile -t wanted < <(find "$folder/trace" -name kernel_trace.csv -exec \
    awk -F , 'NR > 1 { count[$2]++ } END { for (gpu in count) print count[gpu] }' {} \;)
  is_one_of "$found" "${wanted[@]}" || fail "$1's capture.rgp has $found dispatches, but the GPUs had ${wanted[*]}"
}

# This agent writes nothing about a healthy program, so a replay makes the program's kernel fault.
check_debug() {
  local trace
  [ -n "$kernel" ] || return 0
  # shellcheck disable=SC2016  # jq expands this.
  trace=$(from_traces --arg kernel "$kernel" 'map(select(any(.kernels[]; .demangled | contains($kernel))))[0].path')
  wanted_status=1 launch fault "$hsareplay" replay "$trace" --agent debug --fault "memory-fault:*$kernel*" -o fault ||
    return
  grep --quiet "^Disassembly for function .*$kernel" "$folder/fault/debug_report.txt" ||
    fail "$folder/fault/debug_report.txt does not show a wave in $kernel"
}

check_opencl() {
  grep --quiet --recursive --include='*.atp' clGetDeviceInfo "$1" || fail "$1 lists no OpenCL call" || return
  [ -z "$kernel" ] || grep --quiet --recursive --include='*.atp' "CL_COMMAND_NDRANGE_KERNEL.*$kernel" "$1" ||
    fail "$1 lists no command for $kernel"
}

# Runs the program with those agents, loaded as on a GPU node. ROCr goes on without a tool that fails to load, so the
# dynamic loader's log has to show each one.
# Usage: with_agents NAME AGENT...
with_agents() {
  local name=$1 agent tools=() variables=(HSAREPLAY_OUTPUT="$folder/$1" LD_DEBUG=files LD_DEBUG_OUTPUT="$1.loader")
  for agent in "${@:2}"; do
    if [ "$agent" = opencl ]; then
      variables+=(OPENCL_LAYERS="$build/lib/hsareplay/libhsareplay-opencl.so")
    else
      tools+=("\"$build/lib/hsareplay/libhsareplay-$agent.so\"")
    fi
  done
  # ROCr 5 lets the debug agent attach only with this variable.
  ! is_one_of debug "${@:2}" || variables+=(HSA_ENABLE_DEBUG=1)
  repeats_result "$name" "${on_runtime[@]}" env HSA_TOOLS_LIB="${tools[*]}" "${variables[@]}" "${program[@]}" || return
  for agent in "${@:2}"; do
    grep --quiet "calling init: .*/libhsareplay-$agent.so" "$folder/$name".loader.* ||
      fail "the $agent agent was not loaded by $folder/$name.command" || return
  done
}

# The agent alone on the runtime, and then with the others on the mock. A slow program runs only once, with all.
step_agent() {
  local list=${agents[*]}
  if [ -n "${slow:-}" ]; then
    with_agents agents "${agents[@]}" && "check_$1" "$folder/agents"
  else
    with_agents "$1" "$1" && "check_$1" "$folder/$1" &&
      repeats_result agents "$hsareplay" run "${mock_options[@]}" --agent "${list// /,}" -o agents -- "${program[@]}" &&
      "check_$1" "$folder/agents"
  fi
}

# Takes one program through all steps. These variables describe it:
#   result      an extended regular expression; the parts of the program's output that match it are its result
#   kernel      part of the name of a kernel that it must launch, if it launches any
#   cooperative an extended regular expression for the kernels of a cooperative queue, which agents leave alone
#   processes   how many of its processes use HSA, if more than one
#   several_gpus set if a process launches kernels on more than one GPU
#   shares      an HSA function that shares memory, and must succeed in each process
#   seeded_runs how many runs with one seed must agree, if more than two. The cost of a seed is then shown.
#   unrepeatable set if it has inputs that a seed does not fix
#   releases_all set if it releases all that it makes
#   uses_opencl set if the OpenCL agent applies
#   slow        set to start it as seldom as possible
#   time_limit  the seconds that one run may take, if 120 are too few
# Usage: check NAME COMMAND...
check() {
  # shellcheck disable=SC2053  # ONLY is a pattern.
  [[ $1 == ${ONLY:-*} ]] || return 0
  local folder=$client_folder/$1 program=("${launcher[@]}" "${@:2}") kernel=${kernel:-} failures_before=$failures
  local agents=(trace counters debug rgp ${uses_opencl:+opencl}) agent dispatches
  mkdir "$folder"
  programs=$((programs + 1))

  step plain step_plain
  [ $failures = "$failures_before" ] || return 0
  dispatches=$(wc --lines <"$folder/dispatches")
  all_dispatches=$((all_dispatches + dispatches))
  step run step_run
  [ -n "${slow:-}" ] || step checks step_checks
  step record step_record
  # The other steps need the trace. If there is none, the last step has failed.
  [ -s "$folder/info.json" ] || return 0
  step replay step_replay
  step seed step_seed
  [ -z "${seeded_runs:-}" ] || show_cost_of_seed
  for agent in "${agents[@]}"; do step "$agent" step_agent "$agent"; done
}

# Usage: plays_back KINDS
plays_back() {
  local name=${1//,/-} seed
  repeats_result "record-$name" env NOISE_SEED=1 "$hsareplay" run --host-kernels "$client_folder/noise" -- \
    "$hsareplay" record --with "$1" -o "$name" -- "${program[@]}" || return
  repeats_result "from-$name" "$hsareplay" run --from "$name" -- "${program[@]}" || return
  for seed in 1 2; do
    repeats_result "from-$name-seed$seed" "$hsareplay" run --from "$name" --seed $seed -- "${program[@]}" || return
  done
}

# Usage: gives_other_result NAME COMMAND...
gives_other_result() {
  launch "$@" || return
  [ "$(result_of "$1")" != "$(result_of plain)" ] || fail "$folder/$1.command gives the baseline's result too"
}

# The baseline is a run on the mock in which every kernel writes noise.
step_playback() {
  local noise=("$hsareplay" run --host-kernels "$client_folder/noise" -- "${program[@]}")
  compile noise -shared -fPIC -O2 -Irocm/host_kernels/include || return
  launch plain env NOISE_SEED=1 "${noise[@]}" || return
  gives_other_result other-noise env NOISE_SEED=2 "${noise[@]}" &&
    gives_other_result no-noise "$hsareplay" run -- "${program[@]}" &&
    plays_back results && plays_back results,kernargs,data
}

# For a program whose output depends on what its kernels write. `result` and `time_limit` are as for check.
# Usage: check_playback NAME COMMAND...
check_playback() {
  # shellcheck disable=SC2053  # ONLY is a pattern.
  [[ $1 == ${ONLY:-*} ]] || return 0
  local folder=$client_folder/$1 program=("${launcher[@]}" "${@:2}")
  mkdir "$folder"
  programs=$((programs + 1))
  step playback step_playback
}
