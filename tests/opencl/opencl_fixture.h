// For tests that run programs on PoCL under the OpenCL agent, and read its files.
#pragma once

#include <vector>

#include "tests/integration/rocr_fixture.h"

namespace hsareplay::test {

// One call, from the sections of an .atp file.
struct AtpCall {
  std::string thread;
  std::string line;
  Strings times;  // The fields of its line of timestamps.
  std::string caller;

  const std::string& name() const { return times.at(1); }
  std::uint64_t number(std::size_t field) const { return std::stoull(times.at(field)); }
};
inline std::ostream& operator<<(std::ostream& out, const AtpCall& call) { return out << call.line; }

// Places in AtpCall::times.
enum Field : std::size_t {
  Start = 2,
  End,
  Type = 5,
  Queued,
  Submitted,
  Started,
  Ended,
  QueueId,
  Bytes = 15,
  Kernel,
  Global,
  Local
};

class OpenClFixture : public RocrFixture {
 protected:
  void SetUp() override;

  static std::string part(const std::string& name) { return built("tests/opencl/" + name); }
  static Strings playing(const std::string& name) { return {part("opencl_client"), name}; }
  static Strings onPocl(const Strings& command);

  // `variables` are NAME=VALUE. What an earlier run wrote is removed.
  Strings traced(const Strings& command, const Strings& variables = {}) const;
  // The command must succeed.
  Result trace(const Strings& command, const Strings& variables = {}) const;

  // Of the only process that wrote any.
  std::string output(const std::string& name) const;
  // All of them if no function is named. Throws if the sections do not agree.
  std::vector<AtpCall> calls(const std::string& function = {}) const;
  // One field of each of those.
  Strings column(const std::string& function, std::size_t field) const;
  Strings lines(const std::string& function) const;
  // The names of the timeline's slices of that category.
  Strings slices(const std::string& category) const;

  const std::string agent_ = built("lib/hsareplay/libhsareplay-opencl.so");
};

}  // namespace hsareplay::test
