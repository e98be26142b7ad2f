// The input is rocminfo's output. What is accepted must also make a machine.
#include "mock_hsa/machine/rocminfo.h"
#include "mock_hsa/machine/rocr_choice.h"
#include "os/error.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace hsareplay;
  try {
    mock::asSeenBy(kRocrVersions[0], mock::buildMachine(mock::parseRocminfo(textOf({data, size}), "input")));
  } catch (const Error&) {
    return 0;
  }
  return 0;
}
