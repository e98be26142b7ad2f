#!/usr/bin/env bash
# Sourced by ci/clients: the runtimes, the programs that run on them, and where each comes from.
#
# A client is named FAMILY-STACK, or FAMILY alone. The function client_FAMILY runs its programs, and use_stack
# chooses the runtime beneath them.
# shellcheck disable=SC2034,SC2154  # ci/clients and ci/client-steps.sh share these variables.

quick_clients=(rocr-debian13 hip-debian13)
all_clients=({rocr,hip,features}-{5.2,debian13,6.0.2,6.1.0,6.3.3,mock6.4,mock7.0,mocklatest}
  opencl rocrand ggml rocblas rccl ucx)
own_clients=({rocr,hip,features}-own)

debian13=$PWD/.deps/debian-13
debian13_libraries=$debian13/usr/lib/x86_64-linux-gnu

run_client() {
  local stack=debian13
  [[ $1 != *-* ]] || stack=${1#*-}
  built=$build/tests/clients
  use_stack "$stack"
  "client_${1%%-*}"
}

# Sets these:
#   launcher      the words before a program that make it use the stack's libraries
#   on_driver     the words before a command that give it real ROCr over the simulated driver
#   on_runtime    the same for the runtime under test, which is the mock for a version that no package has
#   mock_options  the options for `hsareplay run`
#   isolation     the words before every command, which may give it a network of its own
#   hip           the ending of the HIP programs in tests/clients that link with this stack's HIP
#   rocminfo      the rocminfo that goes with it
use_stack() {
  local loader=/lib64/ld-linux-x86-64.so.2 libraries=$PWD/.deps/rocm-6.3.3/lib
  on_driver=(env SIMKFD_GWS=1 SIMKFD_VMEM=1 "$build/tests/simkfd/run")
  mock_options=()
  isolation=()
  hip=63
  rocminfo=rocminfo
  case $1 in
    5.2)
      libraries=/usr/lib/x86_64-linux-gnu
      hip=52
      ;;
    debian13)
      ci/unpack-debian13 libamdhip64-5 --alone rocminfo
      # Its libraries need its glibc, and so its dynamic loader.
      loader=$debian13_libraries/ld-linux-x86-64.so.2
      libraries=$debian13_libraries
      hip=52
      rocminfo=$debian13/usr/bin/rocminfo
      ;;
    own)
      ci/setup rocm 6.3.3
      # Preloaded, because HIP's RPATH outranks LD_LIBRARY_PATH.
      on_driver=(env LD_PRELOAD="$own_rocr/libhsa-runtime64.so.1" "${on_driver[@]}")
      ;;
    mock*)
      ci/setup rocm 6.3.3
      mock_options=(--abi "${1#mock}")
      ;;
    *)
      ci/setup rocm "$1"
      libraries=$PWD/.deps/rocm-$1/lib
      ;;
  esac
  # A client may put libraries into its folder. The debug agent needs a dbgapi, and gets the mock's.
  ln --symbolic "$build/lib/hsareplay/librocm-dbgapi.so.0" "$client_folder"
  launcher=("$loader" --library-path "$client_folder:$libraries")
  on_runtime=("${on_driver[@]}")
  [[ $1 != mock* ]] || on_runtime=("$hsareplay" run "${mock_options[@]}" --)
}

# Compiles tests/real_clients/NAME.c into the client's folder, for Debian 13's libraries.
# Usage: compile NAME OPTION...
compile() {
  cc -std=c11 -Wall -Wextra -Werror "tests/real_clients/$1.c" -o "$client_folder/$1" \
    -Wl,--allow-shlib-undefined "${@:2}"
}

# Gives the driver and the mock that many GPUs with xGMI links, and each command a network with only loopback.
use_node() {
  on_driver=(env SIMKFD_GPUS="$1" SIMKFD_VMEM=1 "$build/tests/simkfd/run")
  on_runtime=("${on_driver[@]}")
  mock_options=(--device MI210 --gpus "$1")
  # shellcheck disable=SC2016  # The inner shell expands these.
  isolation=(unshare --map-root-user --net sh -c 'PATH=$PATH:/usr/sbin; ip link set lo up && exec "$@"' -)
}

client_rocr() {
  local scenario result='.+'
  result='Name: +gfx90a|Done' check rocminfo "$(command -v "$rocminfo")"
  kernel=store_one check handler_chain "$built/hsa_scenario" "$built/kernel.hsaco" handler_chain
  for scenario in value_pointer locked_memory symbols failures read_index_only; do
    check "$scenario" "$built/hsa_scenario" "$built/kernel.hsaco" "$scenario"
  done
  # ROCr 1.18 fails these two by itself. It cannot start a second time on the simulated driver, and its
  # hsa_amd_signal_wait_any crashes when it times out. The mock reports that call as a misuse of such a version.
  [[ $stack == own ]] || kernel=store_one check dispatch "$built/hsa_dispatch" "$built/kernel.hsaco" 100
  [[ $stack == @(own|mock6.4|mock7.0) ]] || check wait_any "$built/hsa_scenario" "$built/kernel.hsaco" wait_any
}

client_hip() {
  result='.*round trip.*|.* empty launches|PASS' kernel=scale releases_all=1 \
    check streams "$built/hip_streams_$hip"
}

client_features() {
  local features=(basic textures pitch managed graph wait_value callbacks printf device_malloc scratch host_register
    priority threads)
  # Virtual memory needs HIP 6.3 on the simulated driver. Without hsareplay, HIP 6.3.3 on ROCr 1.18 crashes at its
  # exit after a cooperative launch. Once HIP 5.2 has a memory pool, it cannot destroy a stream, so `pool` comes last.
  [[ $stack == @(5.2|debian13|6.0.2|6.1.0) ]] || features+=(virtual_memory)
  [[ $stack == own ]] || features+=(cooperative)
  result='[a-z_]+ ok$' kernel=bump cooperative='^meet|gwsInit' \
    check tour "$built/hip_tour_$hip" "${features[@]}" reset pool
  result='.+' kernel=bump processes=2 check ipc_event "$built/hip_tour_$hip" ipc_event
}

client_opencl() {
  local icd=$client_folder/amd.icd
  ci/unpack-debian13 rocm-opencl-icd clinfo
  compile opencl_kernels -lOpenCL
  echo "$debian13_libraries/libamdocl64.so" >"$icd"
  launcher=(env OCL_ICD_VENDORS="$icd" "${launcher[@]}")
  uses_opencl=1 result='(Number of (platforms|devices)|Device (Name|Type|Available)) [^:]*' \
    check clinfo "$debian13/usr/bin/clinfo"
  uses_opencl=1 result='.+' kernel=saxpy check kernels "$client_folder/opencl_kernels"
}

# rocRAND's two tests check statuses and not numbers, so they pass where kernels compute nothing.
client_rocrand() {
  local tests=$debian13/usr/libexec/rocm/librocrand1-tests result='^\[ +(OK|PASSED|FAILED) +\] [^(]*'
  ci/unpack-debian13 librocrand1-tests
  kernel=init_engines_kernel check basic "$tests/test_rocrand_basic"
  kernel=generate_kernel check generate "$tests/test_rocrand_generate"
  result='.+' check_playback samples "$built/rocrand_client" print
}

client_ggml() {
  # Debian has no headers for this version of the backend. The next version's serve.
  ci/unpack-debian13 libggml0/trixie-backports --alone lib{ggml0-backend-hip,ggml-dev}/trixie-backports
  compile ggml_layers -idirafter "$debian13/usr/include" "$debian13_libraries"/libggml{,-base}.so.0
  compile ggml_without_blas -shared -fPIC
  ln --symbolic ggml_without_blas "$client_folder/libhipblas.so.0"
  ln --symbolic ggml_without_blas "$client_folder/librocblas.so.0"
  local result='.+' time_limit=300 layers=("$client_folder/ggml_layers" "$debian13_libraries/ggml/backends0/libggml-hip.so")
  kernel=mul_mat_vec_q check layers "${layers[@]}"
  check_playback sampling "${layers[@]}" sample
}

client_rocblas() {
  ci/unpack-debian13 librocblas0-bench
  ln --symbolic "$debian13_libraries/blas/libblas.so.3" "$client_folder"
  launcher=(env ROCBLAS_TENSILE_LIBPATH="$(echo "$debian13_libraries"/rocblas/*/library)" "${launcher[@]}")
  # The result is the line of arguments, without the times at its end.
  result='^N,N,256,256,256' kernel=Cijk slow=1 time_limit=1800 \
    check sgemm "$debian13/usr/libexec/rocm/librocblas0-bench/rocblas-bench" \
    --function gemm --precision f32_r -m 256 -n 256 -k 256 --iters 10
}

client_rccl() {
  local result='reduced .*' releases_all=1 kernel=ccl seeded_runs=${SEEDED_RUNS:-20} time_limit=300
  ci/unpack-debian13 librccl1
  c++ -std=c++17 -Wall -Wextra -Werror -D__HIP_PLATFORM_AMD__ -I. \
    tests/real_clients/allreduce.cpp -o "$client_folder/allreduce" -Wl,--allow-shlib-undefined \
    "$debian13_libraries"/lib{rccl.so.1,amdhip64.so.5}
  launcher=(env -u NCCL_P2P_DISABLE NCCL_SOCKET_IFNAME=lo NCCL_IB_DISABLE=1 "${launcher[@]}")
  use_node 8
  shares=hsa_amd_ipc_memory_create several_gpus=1 check one_process "$client_folder/allreduce"
  use_node 4
  shares=hsa_amd_ipc_memory_attach processes=4 check four_processes "$client_folder/allreduce" 4
}

client_ucx() {
  local result='^Final: +20 ' perftest=("$debian13/usr/bin/ucx_perftest" -P 0 -t tag_lat -m rocm -n 20 -w 1 -s 1000000)
  local releases_all=1
  ci/unpack-debian13 ucx-utils
  # With its cache of memory types, this UCX fails an assertion on real ROCr too. Control messages go over TCP,
  # because UCX polls shared memory in a loop that has no switching point.
  launcher=(env UCX_TLS="self,tcp,rocm_copy,rocm_ipc" UCX_NET_DEVICES=lo UCX_MEMTYPE_CACHE=n
    UCX_MODULE_DIR="$debian13_libraries/ucx" "${launcher[@]}")
  use_node 2
  shares=hsa_amd_ipc_memory_create check one_process "${perftest[@]}" -l
  launcher=("$PWD/tests/real_clients/ucx_pair" "${launcher[@]}")
  # Two seeded runs differ in how often each process polls. UCX reads the time stamp counter, which no seed fixes.
  shares=hsa_amd_ipc_memory_attach processes=2 unrepeatable=1 check two_processes "${perftest[@]}"
}
