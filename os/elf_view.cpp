#include "os/elf_view.h"

#include <algorithm>
#include <cstring>

namespace hsareplay {
namespace {

Bytes partOf(Bytes whole, Word offset, Word size) {
  return offset <= whole.size() && size <= whole.size() - offset ? whole.subspan(offset, size) : Bytes{};
}

// Zeroes if the value does not lie wholly in the image.
template <class T>
T structAt(Bytes whole, Word offset) {
  T value{};
  if (const Bytes part = partOf(whole, offset, sizeof value); !part.empty())
    std::memcpy(&value, part.data(), sizeof value);
  return value;
}

constexpr Word paddedInNote(Word bytes) { return (bytes + 3) / 4 * 4; }

std::string_view nameIn(Bytes names, Word offset) {
  return stringOf(partOf(names, offset, names.size() - offset));
}

}  // namespace

ElfView::ElfView(Bytes image) : image_(image) {
  const auto header = structAt<Elf64_Ehdr>(image, 0);
  const Bytes table = partOf(image, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));
  for (Word at = 0; at < table.size(); at += sizeof(Elf64_Shdr))
    sections_.push_back(structAt<Elf64_Shdr>(table, at));
}

Bytes ElfView::contentsOf(std::size_t section) const {
  return section < sections_.size() ? partOf(image_, sections_[section].sh_offset, sections_[section].sh_size)
                                    : Bytes{};
}

std::vector<Bytes> ElfView::notes(std::string_view owner, std::uint32_t type) const {
  std::vector<Bytes> areas;
  for (std::size_t section = 0; section < sections_.size(); ++section) {
    if (sections_[section].sh_type == SHT_NOTE) areas.push_back(contentsOf(section));
  }
  // An image that has been loaded has only its segments.
  const auto header = structAt<Elf64_Ehdr>(image_, 0);
  for (Word i = 0; sections_.empty() && i < header.e_phnum; ++i) {
    const auto segment = structAt<Elf64_Phdr>(image_, header.e_phoff + i * sizeof(Elf64_Phdr));
    if (segment.p_type == PT_NOTE) areas.push_back(partOf(image_, segment.p_offset, segment.p_filesz));
  }
  std::vector<Bytes> bodies;
  for (const Bytes all : areas) {
    for (Word at = 0; at + sizeof(Elf64_Nhdr) <= all.size();) {
      const auto note = structAt<Elf64_Nhdr>(all, at);
      const Word body = at + sizeof note + paddedInNote(note.n_namesz);
      if (note.n_type == type && stringOf(partOf(all, at + sizeof note, note.n_namesz)) == owner)
        bodies.push_back(partOf(all, body, note.n_descsz));
      at = body + paddedInNote(note.n_descsz);
    }
  }
  return bodies;
}

Word ElfView::loadedSize() const {
  const auto header = structAt<Elf64_Ehdr>(image_, 0);
  Word end = 0;
  for (Word i = 0; i < header.e_phnum; ++i) {
    const auto segment = structAt<Elf64_Phdr>(image_, header.e_phoff + i * sizeof(Elf64_Phdr));
    if (segment.p_type == PT_LOAD) end = std::max(end, segment.p_vaddr + segment.p_memsz);
  }
  return end;
}

std::vector<ElfView::Function> ElfView::functions() const {
  std::vector<Function> found;
  for (std::size_t section = 0; section < sections_.size(); ++section) {
    const Elf64_Shdr& table = sections_[section];
    const Bytes symbols =
        table.sh_type == SHT_SYMTAB || table.sh_type == SHT_DYNSYM ? contentsOf(section) : Bytes{};
    for (Word at = 0; at < symbols.size(); at += sizeof(Elf64_Sym)) {
      const auto symbol = structAt<Elf64_Sym>(symbols, at);
      if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx >= sections_.size()) continue;
      const Word offset = symbol.st_value - sections_[symbol.st_shndx].sh_addr;
      found.push_back({nameIn(contentsOf(table.sh_link), symbol.st_name),
                       {symbol.st_value, partOf(contentsOf(symbol.st_shndx), offset, symbol.st_size)},
                       table.sh_type == SHT_DYNSYM});
    }
  }
  return found;
}

ElfView::Code ElfView::function(std::string_view name) const {
  const std::vector<Function> all = functions();
  const auto found =
      std::ranges::find_if(all, [&](const Function& one) { return one.isExported && one.name == name; });
  return found != all.end() ? found->code : Code{};
}

}  // namespace hsareplay
