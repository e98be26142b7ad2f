// For tests that record on the mock, as it imitates a ROCr that no package has.
#pragma once

#include "tests/integration/mock_fixture.h"

namespace hsareplay::test {

class NewerRocr : public MockFixture {
 protected:
  static std::string futureRuntime() { return built("tests/newer/libfuture_runtime.so"); }
  static Strings newerClient(const std::string& scenario, const std::string& argument = futureRuntime()) {
    return {built("tests/newer/newer_client"), client("kernel.hsaco"), scenario, argument};
  }

  Result recordOnMock(const Strings& options, const Strings& command, const Strings& variables = {},
                      const std::string& abi = "latest") const {
    return run(hsareplay({"run", "--abi", abi, "--", "env"}) + variables +
               hsareplay({"record", "-o", traces_}) + options + Strings{"--"} + command);
  }

  // The capture library is loaded after the future runtime, and so takes that for the runtime itself.
  Result recordOnFutureRuntime(const std::string& scenario) const {
    const std::string tools = futureRuntime() + ' ' + built("lib/hsareplay/libhsareplay-capture.so");
    return recordOnMock({},
                        Strings{"env", "-u", "LD_PRELOAD", "HSA_TOOLS_LIB=" + tools} + newerClient(scenario));
  }

  nlohmann::json diagnosed() const {
    return nlohmann::json::parse(run(hsareplay({"diagnose", "--json", traces_})).out);
  }
};

}  // namespace hsareplay::test
