// Takes the place of hipBLAS and rocBLAS, which ggml's HIP backend links with and ggml_layers.c does not use.
// With their dependencies they take 4 GB, and starting rocBLAS takes a minute. rocblas-bench is the client
// for rocBLAS.
#include <stdio.h>
#include <stdlib.h>

#define UNUSED(function)                                                   \
  void function(void) {                                                    \
    fputs("FAIL: ggml called " #function ", which is left out\n", stderr); \
    abort();                                                               \
  }

// ggml asks for rocBLAS's version, and then initialises any rocBLAS that gives none.
enum { kNotImplemented = 2 };
int rocblas_get_version_string_size(void) { return kNotImplemented; }
int rocblas_get_version_string(void) { return kNotImplemented; }
void rocblas_initialize(void) {}

UNUSED(hipblasCreate)
UNUSED(hipblasDestroy)
UNUSED(hipblasGemmBatchedEx)
UNUSED(hipblasGemmEx)
UNUSED(hipblasGemmStridedBatchedEx)
UNUSED(hipblasSetStream)
UNUSED(hipblasSgemm)
UNUSED(hipblasSgemmBatched)
UNUSED(hipblasSgemmStridedBatched)
UNUSED(hipblasStrsmBatched)
