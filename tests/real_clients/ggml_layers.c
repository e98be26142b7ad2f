// ggml client: decodes a few tokens with two layers of a small language model, on ggml's HIP backend.
// Every product has one column, as in decoding, so ggml launches its own kernels and none of rocBLAS's.
// With `sample`, it prints a token that it chooses from each result, and makes the next input of that.
// Usage: ggml_layers BACKEND_LIBRARY [sample]
#include <ggml-alloc.h>
#include <ggml-backend.h>
#include <ggml.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REQUIRE(condition) require(condition, #condition)

enum { kWidth = 256, kHidden = 512, kVocabulary = 1024, kLayers = 2, kTokens = 8 };

typedef struct ggml_tensor Tensor;

static void require(int condition, const char* text) {
  if (condition) return;
  fprintf(stderr, "FAIL: %s\n", text);
  exit(1);
}

static Tensor* project(struct ggml_context* context, Tensor* input, int from, int to) {
  return ggml_mul_mat(context, ggml_new_tensor_2d(context, GGML_TYPE_Q8_0, from, to), input);
}

static Tensor* layer(struct ggml_context* context, Tensor* input) {
  Tensor* normal = ggml_rms_norm(context, input, 1e-5F);
  Tensor* gate = ggml_silu(context, project(context, normal, kWidth, kHidden));
  Tensor* hidden = ggml_mul(context, gate, project(context, normal, kWidth, kHidden));
  return ggml_add(context, input, project(context, hidden, kHidden, kWidth));
}

// From all of the bytes, which need not be numbers.
static int choose(const void* result, size_t bytes) {
  unsigned hash = 0;
  for (size_t i = 0; i < bytes; ++i) hash = hash * 31 + ((const unsigned char*)result)[i];
  return (int)(hash % kVocabulary);
}

int main(int argc, char** argv) {
  const bool samples = argc == 3;
  REQUIRE(argc >= 2 && ggml_backend_load(argv[1]) != NULL);
  ggml_backend_t backend = ggml_backend_init_by_type(GGML_BACKEND_DEVICE_TYPE_GPU, NULL);
  REQUIRE(backend != NULL);
  printf("backend %s\n", ggml_backend_name(backend));

  struct ggml_context* context = ggml_init((struct ggml_init_params){.mem_size = 1 << 22, .no_alloc = true});
  Tensor* input = ggml_new_tensor_1d(context, GGML_TYPE_F32, kWidth);
  Tensor* state = input;
  for (int i = 0; i < kLayers; ++i) state = layer(context, state);
  Tensor* output = ggml_soft_max(context, project(context, state, kWidth, kVocabulary));
  struct ggml_cgraph* graph = ggml_new_graph(context);
  ggml_build_forward_expand(graph, output);
  ggml_backend_buffer_t buffer = ggml_backend_alloc_ctx_tensors(context, backend);
  REQUIRE(buffer != NULL);
  ggml_backend_buffer_clear(buffer, 0);

  // Kernels compute nothing without a GPU, so only the input can be checked.
  for (int step = 0, token = 0; step < kTokens; ++step) {
    float embedding[kWidth], back[kWidth], probabilities[kVocabulary];
    for (int i = 0; i < kWidth; ++i) embedding[i] = (float)(token + i);
    ggml_backend_tensor_set(input, embedding, 0, sizeof embedding);
    REQUIRE(ggml_backend_graph_compute(backend, graph) == GGML_STATUS_SUCCESS);
    ggml_backend_tensor_get(output, probabilities, 0, sizeof probabilities);
    ggml_backend_tensor_get(input, back, 0, sizeof back);
    if (samples) {
      token = choose(probabilities, sizeof probabilities);
      printf("token %d\n", token);
    } else {
      REQUIRE(memcmp(embedding, back, sizeof back) == 0);
      ++token;
    }
  }
  printf("%d tokens of %d operations, PASS\n", kTokens, ggml_graph_n_nodes(graph));

  ggml_backend_buffer_free(buffer);
  ggml_free(context);
  ggml_backend_free(backend);
}
