// Turns addresses into modules, symbols and source lines, with libdw. Whatever cannot be found is left empty.
// Debug information comes from this machine only, never from a debuginfod server.
#pragma once

#include <sys/types.h>

#include <array>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "os/types.h"

struct Dwfl;

namespace hsareplay {

struct Libdw;

// For a target that links libdw.
const Libdw* linkedLibdw();
// For libraries in other people's processes, which must not depend on libdw. Null if it is not installed.
const Libdw* loadLibdw();

struct SourceLine {
  std::string file;
  std::size_t number = 0;  // 0 for code that the compiler gave to no line.

  bool operator==(const SourceLine&) const = default;
};

// The source line of each instruction that starts one.
using LineTable = std::map<Word, SourceLine>;

// Not thread-safe. Names are demangled.
class Symbolizer {
 public:
  struct Symbol {
    std::string module;  // The path of the ELF file.
    Word offset = 0;     // From the start of the module.
    std::string name;
    Word start = 0;  // Of the symbol.
  };
  struct SourceFrame {
    std::string function;
    SourceLine line;
  };

  // By DWARF's numbers.
  using Registers = std::array<Word, 17>;
  static constexpr std::size_t kFramePointer = 6;
  static constexpr std::size_t kStackPointer = 7;
  static constexpr std::size_t kProgramCounter = 16;
  using WordReader = std::function<bool(Word address, Word& value)>;

  // For all the modules of a running process.
  Symbolizer(const Libdw* libdw, pid_t process);
  // For one ELF file, whose addresses are moved by `bias`.
  Symbolizer(const Libdw* libdw, const std::string& path, Word bias);

  Symbolizer(Symbolizer&&) noexcept;
  ~Symbolizer();

  // Learns which modules the process has now.
  void refresh();

  Symbol symbolAt(Word address) const;
  // Of the module at the address. Empty if it has none.
  Buffer buildIdAt(Word address) const;
  // Where the module begins, for a symbolizer of one file.
  Word start() const;
  // The functions that were inlined at the address, innermost first, and last the function that holds them.
  const std::vector<SourceFrame>& sourceAt(Word address) const;
  // All the lines, for a symbolizer of one file.
  LineTable lineTable() const;
  // The return addresses of a stack, innermost first.
  std::vector<Word> unwind(const Registers& registers, const WordReader& read, std::size_t mostFrames) const;

 private:
  struct Context;

  explicit Symbolizer(const Libdw* libdw);

  const Libdw* dw_;
  std::unique_ptr<Context> context_;
  std::unique_ptr<Dwfl, void (*)(Dwfl*)> session_{nullptr, nullptr};
  mutable std::map<Word, std::vector<SourceFrame>> sources_;
};

}  // namespace hsareplay
