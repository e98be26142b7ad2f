#include "mock_hsa/code/code_image.h"

#include <gelf.h>

#include <memory>

#include "trace/aql.h"

namespace hsareplay::mock {
namespace {

using namespace trace;

constexpr unsigned kNewestVersion = 6;

void check(bool condition) { require(condition, HSA_STATUS_ERROR_INVALID_CODE_OBJECT); }

Bytes slice(Bytes bytes, Word offset, Word size) {
  check(offset <= bytes.size() && size <= bytes.size() - offset);
  return bytes.subspan(offset, size);
}

std::uint32_t fieldOf(Bytes structure, std::size_t offset, Type type = Type::U32) {
  return static_cast<std::uint32_t>(elementOf(structure.subspan(offset), type));
}

void readDescriptor(CodeSymbol& symbol, Bytes descriptor) {
  symbol.groupSize = fieldOf(descriptor, 0);
  symbol.privateSize = fieldOf(descriptor, 4);
  symbol.kernargSize = fieldOf(descriptor, 8);
  const std::uint32_t properties = fieldOf(descriptor, 56, Type::U16);
  symbol.wavefrontSize = (properties & 1U << 10) != 0 ? 32 : 64;
  symbol.dynamicStack = (properties & 1U << 11) != 0;
}

// An amd_kernel_code_t.
void readLegacyDescriptor(CodeSymbol& symbol, Bytes descriptor) {
  symbol.dynamicStack = (fieldOf(descriptor, 56) & 1U << 20) != 0;
  symbol.privateSize = fieldOf(descriptor, 60);
  symbol.groupSize = fieldOf(descriptor, 64);
  symbol.kernargSize = fieldOf(descriptor, 72);
  symbol.alignment = 1U << (fieldOf(descriptor, 100, Type::U8) & 31);
  symbol.wavefrontSize = 1U << (fieldOf(descriptor, 103, Type::U8) & 31);
}

class Parser {
 public:
  // libelf wants memory that it may write to.
  explicit Parser(Bytes bytes) : bytes_(bytes), copy_(bytes.begin(), bytes.end()) {
    elf_version(EV_CURRENT);
    elf_.reset(elf_memory(copy_.data(), copy_.size()));
  }

  CodeImage parse() && {
    GElf_Ehdr header;
    check(elf_ && gelf_getehdr(elf_.get(), &header) != nullptr);
    check(header.e_ident[EI_CLASS] == ELFCLASS64 && header.e_machine == EM_AMDGPU &&
          header.e_ident[EI_OSABI] == kAmdHsaOsAbi);
    image_.version = header.e_ident[EI_ABIVERSION] + 2U;
    check(image_.version <= kNewestVersion);
    image_.target = Target::ofElf(header.e_flags, header.e_ident[EI_ABIVERSION]);
    readSegments(header.e_phnum);
    check(readSymbols(SHT_SYMTAB) || readSymbols(SHT_DYNSYM));
    return std::move(image_);
  }

 private:
  void readSegments(int count) {
    for (int i = 0; i < count; ++i) {
      GElf_Phdr segment;
      check(gelf_getphdr(elf_.get(), i, &segment) != nullptr);
      if (segment.p_type != PT_LOAD) continue;
      if (image_.segments.empty()) image_.firstAddress = segment.p_vaddr;
      const Word offset = segment.p_vaddr - image_.firstAddress;
      check(segment.p_vaddr >= image_.firstAddress && segment.p_filesz <= segment.p_memsz &&
            offset + segment.p_memsz >= offset);
      image_.segments.push_back({offset, slice(bytes_, segment.p_offset, segment.p_filesz)});
      image_.loadSize = std::max(image_.loadSize, offset + segment.p_memsz);
    }
    check(image_.loadSize > 0);
  }

  bool readSymbols(unsigned tableType) {
    for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf_.get(), section)) != nullptr;) {
      GElf_Shdr header;
      check(gelf_getshdr(section, &header) != nullptr);
      if (header.sh_type != tableType) continue;
      Elf_Data* table = elf_getdata(section, nullptr);
      check(table != nullptr);
      GElf_Sym symbol;
      for (int i = 0; gelf_getsym(table, i, &symbol) != nullptr; ++i)
        addSymbol(symbol, elf_strptr(elf_.get(), header.sh_link, symbol.st_name));
      return true;
    }
    return false;
  }

  void addSymbol(const GElf_Sym& stored, const char* name) {
    const unsigned type = GELF_ST_TYPE(stored.st_info);
    const bool legacy = type == kLegacyKernelType;
    if (!legacy && ((type != STT_OBJECT && type != STT_COMMON) || GELF_ST_BIND(stored.st_info) == STB_LOCAL))
      return;
    if (name == nullptr) throw Refusal{HSA_STATUS_ERROR_INVALID_CODE_OBJECT};
    CodeSymbol& symbol = image_.symbols.emplace_back();
    symbol.name = name;
    symbol.global = GELF_ST_BIND(stored.st_info) == STB_GLOBAL;
    symbol.declaration = type == STT_COMMON || stored.st_shndx == SHN_UNDEF;
    if (symbol.declaration) return;

    GElf_Shdr section{};
    if (stored.st_shndx != SHN_ABS)
      check(gelf_getshdr(elf_getscn(elf_.get(), stored.st_shndx), &section) != nullptr);
    symbol.offset = stored.st_value - image_.firstAddress;
    check(symbol.offset <= image_.loadSize && stored.st_size <= image_.loadSize - symbol.offset);
    symbol.kernel = legacy || symbol.name.ends_with(".kd");
    const Word fileOffset = section.sh_offset + (stored.st_value - section.sh_addr);
    if (legacy) {
      readLegacyDescriptor(symbol, slice(bytes_, fileOffset, kLegacyDescriptorBytes));
    } else if (symbol.kernel) {
      readDescriptor(symbol, slice(bytes_, fileOffset, kDescriptorBytes));
    } else {
      symbol.size = static_cast<std::uint32_t>(stored.st_size);
      symbol.alignment = static_cast<std::uint32_t>(section.sh_addralign);
      symbol.writable = (section.sh_flags & SHF_WRITE) != 0;
    }
  }

  Bytes bytes_;
  std::vector<char> copy_;
  std::unique_ptr<Elf, int (*)(Elf*)> elf_{nullptr, elf_end};
  CodeImage image_;
};

}  // namespace

CodeImage CodeImage::parse(Bytes elf) { return Parser(elf).parse(); }

}  // namespace hsareplay::mock
