// For tests of what a program learns of the mock's machine.
#pragma once

#include <map>

#include "tests/integration/mock_fixture.h"

namespace hsareplay::test {

// By the keys that hsa_machine.cpp prints.
using Answers = std::map<std::string, std::string>;

class MachineFixture : public MockFixture {
 protected:
  static Strings machineClient(const std::string& mode, const Strings& libraries = {}) {
    return Strings{built("tests/machines/hsa_machine"), mode} + libraries;
  }

  // The command must succeed.
  static Answers answersOf(const Strings& command);
  static Answers onMachine(const Strings& options, const Strings& command = machineClient("describe")) {
    return answersOf(hsareplay(Strings{"run"} + options + Strings{"--"} + command));
  }
  // Into traces_, in place of any earlier trace.
  Answers recordOnMachine(const Strings& options, const Strings& command) const;

  static void expectAmong(const Answers& answers, const Answers& expected);
};

}  // namespace hsareplay::test
