// A loaded code object, read from where its URI says, and listings of its code.
#pragma once

#include <optional>
#include <vector>

#include "agents/base/ids.h"
#include "agents/debug/debugger.h"
#include "os/elf_view.h"
#include "os/symbols/symbolizer.h"

namespace hsareplay::agents::debug {

class CodeObject {
 public:
  // Throws Error.
  CodeObject(Debugger& debugger, Word id, Ids& ids);
  CodeObject(const CodeObject&) = delete;
  CodeObject& operator=(const CodeObject&) = delete;

  const std::string& uri() const { return uri_; }
  Word start() const { return start_; }
  Word end() const { return end_; }

  // Its address is the ELF file's. Null if there is none there.
  const ElfView::Function* functionAt(Word address) const;
  const LineTable& lines();

  // Throws Error.
  void saveIn(const std::string& folder) const;

 private:
  std::string uri_;
  Word start_;
  Word end_ = 0;
  Buffer image_;
  std::vector<ElfView::Function> functions_;
  std::optional<LineTable> lines_;
};

// The instructions round a wave's pc, with their source lines.
std::string listingAround(Debugger& debugger, Word architecture, CodeObject& code, Word pc);

}  // namespace hsareplay::agents::debug
