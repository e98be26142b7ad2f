// The input is a scenario file, or after a ! a fault.
#include "harness/scenario/script_input.h"
#include "os/error.h"
#include "tests/fuzz/input_file.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace hsareplay;
  const std::string_view text = textOf({data, size});
  try {
    text.starts_with('!') ? static_cast<void>(harness::parseFault(std::string(text.substr(1))))
                          : static_cast<void>(harness::readScenario(test::asFile({data, size})));
  } catch (const Error&) {
    return 0;
  }
  return 0;
}
