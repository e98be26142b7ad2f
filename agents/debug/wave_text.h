// A stopped wave's registers and LDS, in the layout of AMD's agent.
#pragma once

#include <map>
#include <vector>

#include "agents/debug/debugger.h"

namespace hsareplay::agents::debug {

class WaveText {
 public:
  explicit WaveText(Debugger& debugger) : debugger_(debugger) {}

  std::string registers(Word wave, Word architecture);
  // Empty if it has none.
  std::string localMemory(Word wave, Word architecture);

 private:
  struct RegisterClass {
    Word id;
    std::string name;
  };
  struct Register {
    std::string name;
    Word size = 0;
    Word lanes = 0;           // 0 unless it is a vector.
    std::size_t heading = 0;  // The first of its architecture's classes that it is in.
  };

  const std::vector<RegisterClass>& classesOf(Word architecture);
  const Register& describe(Word id, Word architecture);
  std::string valueOf(Word wave, Word id, const Register& which);

  Debugger& debugger_;
  std::map<Word, std::vector<RegisterClass>> classes_;
  std::map<Word, Register> registers_;
};

}  // namespace hsareplay::agents::debug
