// Loads a code object through HIP, and finds one of its kernels.
// Usage: load_module FILE
#include "../clients/expect.h"

// HIP 6.3.3's package has no headers.
extern "C" {
int hipInit(unsigned flags);
int hipModuleLoad(void** module, const char* path);
int hipModuleGetFunction(void** function, void* module, const char* name);
}

int main(int argc, char** argv) {
  void* module = nullptr;
  void* function = nullptr;
  EXPECT(argc == 2 && hipInit(0) == 0);
  EXPECT(hipModuleLoad(&module, argv[1]) == 0);
  EXPECT(hipModuleGetFunction(&function, module, "kernel_1") == 0);
  puts("PASS");
}
