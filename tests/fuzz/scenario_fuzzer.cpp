// The input is a scenario file, or after a ! a fault.
#include "replay/script/fault_spec.h"
#include "replay/script/scenario_file.h"
#include "tests/fuzz/input_file.h"
#include "trace/error.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace hsareplay;
  const std::string_view text = trace::textOf({data, size});
  try {
    text.starts_with('!') ? static_cast<void>(replay::parseFault(std::string(text.substr(1))))
                          : static_cast<void>(replay::readScenario(test::asFile({data, size})));
  } catch (const Error&) {
    return 0;
  }
  return 0;
}
