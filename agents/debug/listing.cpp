#include "agents/debug/listing.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <optional>
#include <vector>

#include "os/error.h"
#include "os/text/printable.h"
#include "os/text/user_text.h"

namespace hsareplay::agents::debug {
namespace {

using dbgapi::Status;

// On either side of the pc.
constexpr Word kContextBytes = 24;

std::string functionName(const ElfView::Function& function) {
  return printable(demangle(std::string(function.name)));
}

Status symbolize(void* client, Word address, char** text) {
  const CodeObject& code = *static_cast<const CodeObject*>(client);
  const ElfView::Function* function = code.functionAt(address);
  if (function == nullptr) return Status::SymbolNotFound;
  const Word offset = address - code.start() - function->code.address;
  *text = ::strdup(fmt::format("{:#x} <{}+{}>", address, functionName(*function), offset).c_str());
  return Status::Success;
}

std::string sourceText(const SourceLine& line) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(line.file, ignored))
    return printable(line.file) + ": No such file or directory.";
  try {
    const std::vector<ListLine> lines = linesOf(readUserText(line.file, "the source"));
    return line.number <= lines.size() ? lines[line.number - 1].text : "";
  } catch (const Error& error) {
    return printable(error.what());
  }
}

class Lister {
 public:
  Lister(Debugger& debugger, Word architecture, CodeObject& code, Word pc)
      : debugger_(debugger),
        architecture_(architecture),
        longest_(debugger.info<Word>("architecture_get_info", architecture,
                                     dbgapi::ArchitectureInfo::LargestInstruction)),
        code_(code),
        lines_(code.lines()),
        pc_(pc),
        function_(code.functionAt(pc)),
        entry_(function_ != nullptr ? code.start() + function_->code.address : pc) {}

  std::string list() && {
    text_ = fmt::format("\nDisassembly{}:\n    code object: {}\n    loaded at: [{:#x}-{:#x}]\n",
                        function_ != nullptr ? " for function " + functionName(*function_) : "",
                        printable(code_.uri()), code_.start(), code_.end());
    const Word limit = function_ != nullptr ? entry_ + function_->code.bytes.size() : code_.end();
    Word address = firstAddress();
    if (const auto line = lines_.upper_bound(address);
        line != lines_.begin() && std::prev(line)->first >= entry_) {
      addSource(std::prev(line)->second);
      if (std::prev(line)->first != address) text_ += "    ...\n";
    }
    for (Word size = 1; size > 0 && address < std::min(pc_ + kContextBytes, limit); address += size)
      size = addInstruction(address);
    if (!lines_.contains(address) && address < limit) text_ += "    ...\n";
    return text_ + "\nEnd of disassembly.\n";
  }

 private:
  // Instructions differ in length, so only decoding from a known one finds those before the pc.
  Word firstAddress() {
    const auto line = lines_.upper_bound(pc_ - kContextBytes);
    Word address = line != lines_.begin() ? std::max(std::prev(line)->first, entry_) : entry_;
    std::optional<Word> first;
    for (Word size = 1; size > 0 && address < pc_; address += size) {
      if (!first && pc_ - address <= kContextBytes) first = address;
      const Buffer bytes = debugger_.read(address, longest_);
      size = bytes.size();
      if (decode(address, bytes, size, nullptr) != Status::Success) size = 0;
    }
    return address == pc_ ? first.value_or(pc_) : pc_;
  }

  Status decode(Word address, const Buffer& bytes, Word& size, char** text) {
    return debugger_.attempt("disassemble_instruction", architecture_, address, &size, bytes.data(), text,
                             &code_, symbolize);
  }

  void addSource(const SourceLine& line) {
    if (line == shown_) return;
    text_ += '\n';
    if (line.file != shown_.file) text_ += printable(line.file) + ":\n";
    text_ += fmt::format("{:<8}{}\n", line.number, sourceText(line));
    shown_ = line;
  }

  // Returns the instruction's size, or 0 if the memory cannot be read.
  Word addInstruction(Word address) {
    if (const auto line = lines_.find(address); line != lines_.end()) addSource(line->second);
    const Buffer bytes = debugger_.read(address, longest_);
    if (bytes.empty()) return text_ += fmt::format("Cannot access memory at address {:#x}\n", address), 0;
    Word size = bytes.size();
    char* decoded = nullptr;
    std::string instruction;
    if (decode(address, bytes, size, &decoded) == Status::Success) {
      instruction = Debugger::takeText(decoded);
    } else {
      instruction = fmt::format(".long {:#010x}", elementOf(bytes, Type::U32));
      size = sizeof(std::uint32_t);
    }
    text_ += fmt::format("{}{:#x}{}:    {}\n", address == pc_ ? " => " : "    ", address,
                         function_ != nullptr ? fmt::format(" <+{}>", address - entry_) : "", instruction);
    return size;
  }

  Debugger& debugger_;
  const Word architecture_;
  const Word longest_;
  const CodeObject& code_;
  const LineTable& lines_;
  const Word pc_;
  const ElfView::Function* const function_;
  const Word entry_;
  SourceLine shown_;
  std::string text_;
};

}  // namespace

std::string listingAround(Debugger& debugger, Word architecture, CodeObject& code, Word pc) {
  return Lister(debugger, architecture, code, pc).list();
}

}  // namespace hsareplay::agents::debug
