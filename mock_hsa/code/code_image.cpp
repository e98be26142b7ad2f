#include "mock_hsa/code/code_image.h"

#include <gelf.h>

#include <memory>

#include "os/address_ranges.h"
#include "rocm/aql.h"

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
  symbol.kernargAlignment = 1U << (fieldOf(descriptor, 100, Type::U8) & 31);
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
    check(header.e_ident[EI_CLASS] == ELFCLASS64 && header.e_version == EV_CURRENT &&
          header.e_machine == EM_AMDGPU && header.e_ident[EI_OSABI] == kAmdHsaOsAbi);
    image_.version = header.e_ident[EI_ABIVERSION] + 2U;
    check(image_.version <= kNewestVersion);
    image_.target = Target::ofElf(header.e_flags, header.e_ident[EI_ABIVERSION]);
    readSegments(header.e_phnum);
    measureFile(header);
    metadata_ = metadataOfCodeObject(bytes_);
    readSymbols();
    for (const Section& relocations : sectionsOfType(SHT_RELA)) readRelocations(relocations);
    return std::move(image_);
  }

 private:
  struct Section {
    Elf_Scn* handle = nullptr;
    GElf_Shdr header{};

    Elf_Data* contents() const {
      Elf_Data* data = elf_getdata(handle, nullptr);
      check(data != nullptr);
      return data;
    }
  };

  Section sectionAt(std::size_t index) const {
    Section section{elf_getscn(elf_.get(), index)};
    check(gelf_getshdr(section.handle, &section.header) != nullptr);
    return section;
  }

  std::vector<Section> sectionsOfType(unsigned type) const {
    std::size_t count = 0;
    check(elf_getshdrnum(elf_.get(), &count) == 0);
    std::vector<Section> sections;
    for (std::size_t index = 1; index < count; ++index) {
      if (const Section section = sectionAt(index); section.header.sh_type == type)
        sections.push_back(section);
    }
    return sections;
  }

  std::string nameOf(const GElf_Sym& symbol, const Section& table) const {
    const char* name = elf_strptr(elf_.get(), table.header.sh_link, symbol.st_name);
    if (name == nullptr) throw Refusal{HSA_STATUS_ERROR_INVALID_CODE_OBJECT};
    return name;
  }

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

  void measureFile(const GElf_Ehdr& header) {
    Word end = header.e_shoff + Word{header.e_shnum} * header.e_shentsize;
    for (std::size_t index = 1; index < header.e_shnum; ++index) {
      const GElf_Shdr section = sectionAt(index).header;
      if (section.sh_type != SHT_NOBITS) end = std::max(end, section.sh_offset + section.sh_size);
    }
    image_.fileSize = std::min(end, bytes_.size());
  }

  void readSymbols() {
    std::vector<Section> tables = sectionsOfType(SHT_SYMTAB);
    if (tables.empty()) tables = sectionsOfType(SHT_DYNSYM);
    check(!tables.empty());
    Elf_Data* entries = tables.front().contents();
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(entries, i, &symbol) != nullptr; ++i) addSymbol(symbol, tables.front());
  }

  void addSymbol(const GElf_Sym& stored, const Section& table) {
    const unsigned type = GELF_ST_TYPE(stored.st_info);
    const bool legacy = type == kLegacyKernelType;
    if (!legacy && type != STT_OBJECT && type != STT_COMMON) return;
    CodeSymbol& symbol = image_.symbols.emplace_back();
    symbol.name = nameOf(stored, table);
    symbol.size = static_cast<std::uint32_t>(stored.st_size);
    symbol.global = GELF_ST_BIND(stored.st_info) == STB_GLOBAL;
    symbol.local = !legacy && GELF_ST_BIND(stored.st_info) == STB_LOCAL;
    symbol.declaration = type == STT_COMMON || stored.st_shndx == SHN_UNDEF;
    if (symbol.declaration) return;

    const GElf_Shdr section = stored.st_shndx != SHN_ABS ? sectionAt(stored.st_shndx).header : GElf_Shdr{};
    symbol.alignment = static_cast<std::uint32_t>(section.sh_addralign);
    symbol.writable = (section.sh_flags & SHF_WRITE) != 0;
    if (symbol.local) return;
    symbol.offset = stored.st_value - image_.firstAddress;
    check(symbol.offset <= image_.loadSize);
    symbol.kernel = legacy || symbol.name.ends_with(".kd");
    const Word fileOffset = section.sh_offset + (stored.st_value - section.sh_addr);
    if (legacy) {
      readLegacyDescriptor(symbol, slice(bytes_, fileOffset, kLegacyDescriptorBytes));
    } else if (symbol.kernel) {
      readDescriptor(symbol, slice(bytes_, fileOffset, kDescriptorBytes));
      if (const auto found = metadata_.find(symbol.name); found != metadata_.end())
        symbol.metadata = found->second;
    }
  }

  void readRelocations(const Section& section) {
    // Those that name a section were the linker's to apply.
    if (section.header.sh_info != 0) return;
    const Section table = sectionAt(section.header.sh_link);
    Elf_Data* entries = section.contents();
    GElf_Rela stored;
    for (int i = 0; gelf_getrela(entries, i, &stored) != nullptr; ++i) addRelocation(stored, table);
  }

  void addRelocation(const GElf_Rela& stored, const Section& table) {
    using enum CodeRelocation::Kind;
    CodeRelocation& relocation = image_.relocations.emplace_back();
    relocation.kind = static_cast<CodeRelocation::Kind>(std::min<Word>(GELF_R_TYPE(stored.r_info), 0xff));
    check(std::ranges::count(std::array{Low32, High32, Absolute64, Absolute32, Relative64}, relocation.kind) >
          0);
    relocation.offset = stored.r_offset - image_.firstAddress;
    check(liesWithin(relocation.offset, relocation.bytes(), 0, image_.loadSize));

    GElf_Sym symbol;
    check(gelf_getsym(table.contents(), static_cast<int>(GELF_R_SYM(stored.r_info)), &symbol) != nullptr);
    const unsigned type = GELF_ST_TYPE(symbol.st_info);
    check(type == STT_NOTYPE || type == STT_OBJECT || type == STT_FUNC || type == kLegacyKernelType);
    relocation.addend = asWord(stored.r_addend);
    if (relocation.kind == Relative64) {
      relocation.addend -= image_.firstAddress;
    } else if (type == STT_NOTYPE || symbol.st_shndx == SHN_UNDEF) {
      relocation.external = nameOf(symbol, table);
    } else {
      check(symbol.st_value - image_.firstAddress <= image_.loadSize);
      relocation.addend += symbol.st_value - image_.firstAddress;
    }
  }

  Bytes bytes_;
  std::vector<char> copy_;
  std::unique_ptr<Elf, int (*)(Elf*)> elf_{nullptr, elf_end};
  MetadataBySymbol metadata_;
  CodeImage image_;
};

}  // namespace

CodeImage CodeImage::parse(Bytes elf) { return Parser(elf).parse(); }

}  // namespace hsareplay::mock
