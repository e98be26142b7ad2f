// Usage: call_by_name FUNCTION...
// Calls each with null arguments, and prints the status that it returns.
#include <dlfcn.h>

#include <span>

#include "rocm/api/table.h"
#include "tests/clients/hsa_client.h"

int main(int argc, char** argv) {
  using namespace hsareplay;
  client::start();
  for (const char* name : std::span(argv + 1, argv + argc)) {
    const auto entry = reinterpret_cast<Entry>(::dlsym(RTLD_DEFAULT, name));
    EXPECT(entry != nullptr);
    const Word zero = 0;
    const Word status = callEntry(entry, zero, zero, zero, zero, zero, zero, zero, zero, zero, zero);
    std::printf("%s %#x\n", name, static_cast<unsigned>(status));
  }
}
