#include "agents/debug/code_object.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <climits>
#include <filesystem>
#include <optional>
#include <vector>

#include "os/address_ranges.h"
#include "os/error.h"
#include "os/file.h"
#include "os/text/printable.h"
#include "os/text/quantities.h"
#include "os/text/user_text.h"

namespace hsareplay::agents::debug {
namespace {

// file://PATH[#offset=N&size=N] or memory://PID#offset=N&size=N
struct CodeUri {
  explicit CodeUri(std::string_view text) {
    isInMemory = text.starts_with("memory://");
    if (!isInMemory && !text.starts_with("file://")) throw Error("its protocol is neither file nor memory");
    text.remove_prefix(text.find("//") + 2);
    const std::size_t end = std::min(text.find_first_of("#?"), text.size());
    for (std::size_t i = 0; i < end; ++i) {
      unsigned byte = 0;
      const bool isEscape = text[i] == '%' && i + 2 < end &&
                            std::from_chars(&text[i + 1], &text[i + 2] + 1, byte, 16).ptr == &text[i + 2] + 1;
      path += isEscape ? static_cast<char>(byte) : text[i];
      i += isEscape ? 2 : 0;
    }
    offset = parameter(text.substr(end), "offset=");
    size = parameter(text.substr(end), "size=");
  }

  static Word parameter(std::string_view query, std::string_view name) {
    const std::size_t start = query.find(name);
    if (start == std::string_view::npos) return 0;
    query.remove_prefix(start + name.size());
    return parseCount(query.substr(0, query.find('&')));
  }

  bool isInMemory = false;
  std::string path;
  Word offset = 0;
  Word size = 0;  // 0 for the rest of a file.
};

Buffer imageAt(Debugger& debugger, const CodeUri& uri) {
  if (uri.isInMemory) return debugger.read(uri.offset, uri.size);
  const File file = File::open(uri.path, O_RDONLY);
  const Word rest = file.size() - std::min(file.size(), uri.offset);
  Buffer image(uri.size != 0 ? std::min(uri.size, rest) : rest);
  image.resize(file.readAt(uri.offset, image));
  return image;
}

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
    if (const auto line = entryAtOrBelow(lines_, address); line != lines_.end() && line->first >= entry_) {
      addSource(line->second);
      if (line->first != address) text_ += "    ...\n";
    }
    for (Word size = 1; size > 0 && address < std::min(pc_ + kContextBytes, limit); address += size)
      size = addInstruction(address);
    if (!lines_.contains(address) && address < limit) text_ += "    ...\n";
    return text_ + "\nEnd of disassembly.\n";
  }

 private:
  // Instructions differ in length, so only decoding from a known one finds those before the pc.
  Word firstAddress() {
    const auto line = entryAtOrBelow(lines_, pc_ - kContextBytes);
    Word address = line != lines_.end() ? std::max(line->first, entry_) : entry_;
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

CodeObject::CodeObject(Debugger& debugger, Word id, Ids& ids)
    : uri_(debugger.text("code_object_get_info", id, dbgapi::CodeObjectInfo::Uri)),
      start_(debugger.info<Word>("code_object_get_info", id, dbgapi::CodeObjectInfo::LoadAddress)) {
  const CodeUri place(uri_);
  image_ = imageAt(debugger, place);
  if (!textOf(image_).starts_with(ELFMAG)) throw Error(uri_ + " is no longer there");
  if (place.isInMemory && ids.areStable())
    uri_ =
        fmt::format("memory://{}#offset={:#x}&size={}", ids.process(), ids.address(place.offset), place.size);
  const ElfView elf(image_);
  end_ = start_ + elf.loadedSize();
  functions_ = elf.functions();
}

const ElfView::Function* CodeObject::functionAt(Word address) const {
  const auto found = std::ranges::find_if(functions_, [&](const ElfView::Function& function) {
    return address - start_ - function.code.address < function.code.bytes.size();
  });
  return found != functions_.end() ? &*found : nullptr;
}

const LineTable& CodeObject::lines() {
  if (!lines_) {
    const File file = File::inMemory("hsareplay-code");
    file.writeAt(0, image_);
    lines_ = Symbolizer(loadLibdw(), file.name(), start_).lineTable();
  }
  return *lines_;
}

void CodeObject::saveIn(const std::string& folder) const {
  // A long URI is cut at the front, because its end tells it from the others.
  std::string name = uri_.substr(uri_.size() - std::min<std::size_t>(uri_.size(), NAME_MAX));
  std::ranges::replace_if(
      name, [](char c) { return std::string_view(":/#?&=").find(c) != std::string_view::npos; }, '_');
  File::open(folder + '/' + name, O_WRONLY | O_CREAT | O_TRUNC).writeAt(0, image_);
}

std::string listingAround(Debugger& debugger, Word architecture, CodeObject& code, Word pc) {
  return Lister(debugger, architecture, code, pc).list();
}

}  // namespace hsareplay::agents::debug
