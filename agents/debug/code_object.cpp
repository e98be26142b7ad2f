#include "agents/debug/code_object.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <climits>

#include "os/error.h"
#include "os/file.h"
#include "os/text/quantities.h"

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

}  // namespace hsareplay::agents::debug
