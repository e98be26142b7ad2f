#pragma once

#include "tests/integration/mock_fixture.h"

namespace hsareplay::test {

class ReproduceFixture : public MockFixture {
 protected:
  static constexpr Word kQueue = 0x3000;
  static constexpr Word kDoorbell = 0x4000;

  // hsa_init, a machine and a queue of 64 slots.
  static TraceBuilder withQueue();
  static void addBarrier(TraceBuilder& trace, Word index, Word dependency, Word completion);
  static std::vector<Word> until(Word signal, Word value) { return {signal, 0, value, ~Word{0}, 0}; }
  // As a program that exited, or that was killed after it had been stuck.
  std::string saveComplete(const TraceBuilder& trace) const;
  std::string saveStuck(TraceBuilder trace) const;

  // Records on real ROCr into `folder`, and kills the program once its trace shows it stuck. The test fails
  // if the program ends by itself.
  void recordUntilStuck(const Strings& command, const std::string& folder,
                        const Strings& variables = {}) const;

  // Exports the trace and compiles it against this version's headers, with no warning. Gives the program.
  std::string exportAndCompile(const std::string& trace) const;

  const std::string source_ = folder_ / "exported.cpp";
};

}  // namespace hsareplay::test
