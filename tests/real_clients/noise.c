// A host kernel for every kernel. It mixes noise, drawn from NOISE_SEED, into the memory behind each pointer
// that the kernel may write through. A program then has results that it could get in no other way.
#include <hsareplay/host_kernels.h>
#include <stdlib.h>

enum { kMostBytes = 1 << 16 };

// SplitMix64.
static uint64_t draw(uint64_t* state) {
  uint64_t bits = *state += 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

HSAREPLAY_KERNELS(noise, "*") {
  const char* seed = getenv("NOISE_SEED");
  uint64_t state = (seed != NULL ? strtoull(seed, NULL, 0) : 0) << 32 | launch->number;
  for (const char* letter = launch->symbol; *letter != 0; ++letter) state = draw(&state) + (uint64_t)*letter;
  for (uint32_t index = 0; index < launch->argument_count; ++index) {
    const hsareplay_argument* argument = hsareplay_argument_at(launch, index);
    if (argument->kind != HSAREPLAY_ARGUMENT_POINTER || argument->is_const) continue;
    size_t bytes = 0;
    uint8_t* memory = hsareplay_pointer(launch, index, &bytes);
    for (size_t i = 0; i < bytes && i < kMostBytes; ++i) memory[i] ^= (uint8_t)draw(&state);
  }
}
