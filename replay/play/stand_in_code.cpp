#include "replay/play/stand_in_code.h"

#include <elf.h>

#include <algorithm>
#include <map>

#include "rocm/aql.h"
#include "rocm/code/kernel_metadata.h"
#include "rocm/code/kernel_name.h"
#include "rocm/gpu/processor.h"

namespace hsareplay::replay {
namespace {

using namespace trace;

// Firmware that preloads kernel arguments enters a kernel this far in too, at the next one's entry.
constexpr Word kCodeAlignment = 256;

constexpr Word alignUp(Word value, Word alignment) { return (value + alignment - 1) / alignment * alignment; }

// s_endpgm, whose encoding changed with gfx11.
std::uint32_t endProgram(std::uint32_t elfFlags) {
  // ELF numbers up to this one were given out before gfx11.
  constexpr std::uint32_t kLastOldMachine = 0x40;
  const Processor* processor = Processor::findByElfFlags(elfFlags);
  const bool isOld = processor != nullptr ? processor->major < 11 : (elfFlags & 0xff) <= kLastOldMachine;
  return isOld ? 0xbf810000 : 0xbfb00000;
}

// One loadable segment: the headers, .text, .rodata with the descriptors, and then, taking no room in the
// file, a section for each alignment and writability of variables, since ROCr reports those per section.
class Builder {
 public:
  explicit Builder(const fb::CodeObjectT& code)
      : code_(code), file_(sizeof(Elf64_Ehdr) + sizeof(Elf64_Phdr)) {}

  Buffer build() && {
    addText();
    addKernels();
    const Word fileBytes = file_.size();
    const Word memoryBytes = addVariables(fileBytes);
    addRegisterCounts();
    addTables();

    Elf64_Ehdr header{};
    std::ranges::copy(
        std::array<unsigned char, 9>{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT,
                                     kAmdHsaOsAbi, code_.elf_abi_version},
        std::begin(header.e_ident));
    header.e_type = ET_DYN;
    header.e_machine = EM_AMDGPU;
    header.e_version = EV_CURRENT;
    header.e_flags = code_.elf_flags;
    header.e_ehsize = sizeof header;
    header.e_phoff = sizeof header;
    header.e_phentsize = sizeof(Elf64_Phdr);
    header.e_phnum = 1;
    header.e_shentsize = sizeof(Elf64_Shdr);
    header.e_shnum = static_cast<Elf64_Half>(sections_.size());
    header.e_shstrndx = header.e_shnum - 1;
    header.e_shoff = append(std::span<const Elf64_Shdr>(sections_), alignof(Elf64_Shdr));
    put(0, header);
    put(sizeof header, Elf64_Phdr{PT_LOAD, PF_R | PF_W | PF_X, 0, 0, 0, fileBytes, memoryBytes, 4096});
    return std::move(file_);
  }

 private:
  template <class T>
  void put(Word offset, const T& value) {
    std::memcpy(&file_[offset], &value, sizeof value);
  }

  template <class T>
  Word append(std::span<const T> items, Word alignment) {
    const Word offset = alignUp(file_.size(), alignment);
    const Bytes bytes = bytesOf(items);
    file_.resize(offset + bytes.size());
    std::ranges::copy(bytes, file_.begin() + static_cast<std::ptrdiff_t>(offset));
    return offset;
  }

  static Elf64_Word addName(std::string& table, std::string_view name) {
    const auto offset = static_cast<Elf64_Word>(table.size());
    table.append(name).push_back('\0');
    return offset;
  }

  Elf64_Shdr& addSection(std::string_view name, Elf64_Word type, Word flags, Word offset, Word size,
                         Word alignment) {
    const Word address = (flags & SHF_ALLOC) != 0 ? offset : 0;
    return sections_.emplace_back(
        Elf64_Shdr{addName(sectionNames_, name), type, flags, address, offset, size, 0, 0, alignment, 0});
  }

  // The symbol belongs to the section that is added next.
  void addSymbol(const fb::SymbolT& symbol, unsigned type, Word address, Word size) {
    const auto info = static_cast<unsigned char>(ELF64_ST_INFO(symbol.weak ? STB_WEAK : STB_GLOBAL, type));
    (type == STT_FUNC ? functions_ : symbols_)
        .push_back({addName(names_, type == STT_FUNC ? kernelNameOf(symbol.name) : symbol.name), info,
                    STV_PROTECTED, static_cast<Elf64_Section>(sections_.size()), address, size});
  }

  // Each kernel has an entry of its own, by which a debugger tells them apart.
  void addText() {
    const std::vector<std::uint32_t> program(kCodeAlignment / sizeof(std::uint32_t),
                                             endProgram(code_.elf_flags));
    const Word start = nextEntry_ = alignUp(file_.size(), kCodeAlignment);
    for (const auto& symbol : code_.symbols) {
      const Word entry = symbol->kernel ? append(std::span(program), kCodeAlignment) : 0;
      if (symbol->kernel && symbol->name.ends_with(".kd"))
        addSymbol(*symbol, STT_FUNC, entry, sizeof program[0]);
    }
    append(std::span(program), kCodeAlignment);
    addSection(".text", SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR, start, file_.size() - start, kCodeAlignment);
  }

  void addKernel(const fb::SymbolT& kernel) {
    const bool legacy = !kernel.name.ends_with(".kd");
    Buffer descriptor = kernel.descriptor;
    descriptor.resize(kDescriptorBytes);
    descriptor.resize(legacy ? kLegacyDescriptorBytes : kDescriptorBytes);
    const Word at = append<std::uint8_t>(descriptor, descriptor.size());
    put(at + 16, nextEntry_ - at);
    nextEntry_ += kCodeAlignment;
    put(at + (legacy ? 64 : 0), kernel.group_size);
    put(at + (legacy ? 60 : 4), kernel.private_size);
    put(at + (legacy ? 72 : 8), kernel.kernarg_size);
    if (legacy) {
      constexpr std::uint8_t kLog2Wavefront = 6;
      put(at + 100, static_cast<std::uint8_t>(std::countr_zero(kernel.alignment)));
      put(at + 103, kLog2Wavefront);
    }
    addSymbol(kernel, legacy ? kLegacyKernelType : STT_OBJECT, at, descriptor.size());
  }

  void addKernels() {
    const Word start = file_.size();
    for (const auto& symbol : code_.symbols) {
      if (symbol->kernel) addKernel(*symbol);
    }
    addSection(".rodata", SHT_PROGBITS, SHF_ALLOC, start, file_.size() - start, kDescriptorBytes);
  }

  Word addVariables(Word end) {
    std::map<std::pair<Word, bool>, std::vector<const fb::SymbolT*>> bySection;
    for (const auto& symbol : code_.symbols) {
      if (!symbol->kernel)
        bySection[{std::bit_floor(symbol->alignment), symbol->writable}].push_back(symbol.get());
    }
    for (const auto& [kind, variables] : bySection) {
      const Word alignment = std::max<Word>(kind.first, 1);
      const Word start = alignUp(end, alignment);
      for (const fb::SymbolT* variable : variables) {
        end = alignUp(end, alignment);
        addSymbol(*variable, STT_OBJECT, end, variable->size);
        end += std::max<Word>(variable->size, 1);
      }
      addSection(".bss", SHT_NOBITS, SHF_ALLOC | (kind.second ? SHF_WRITE : 0), start, end - start,
                 kind.first)
          .sh_offset = file_.size();
    }
    return end;
  }

  void addRegisterCounts() {
    std::map<std::string, KernelMetadata> kernels;
    for (const auto& symbol : code_.symbols) {
      if (!symbol->registers) continue;
      KernelMetadata& kernel = kernels[symbol->name];
      kernel.sgprs = symbol->registers->sgprs;
      kernel.vgprs = symbol->registers->vgprs;
      kernel.agprs = symbol->registers->agprs;
    }
    if (kernels.empty()) return;
    const Buffer note = registerCountsNote(kernels);
    addSection(".note", SHT_NOTE, 0, append<std::uint8_t>(note, alignof(Elf64_Nhdr)), note.size(),
               alignof(Elf64_Nhdr));
  }

  void addTables() {
    symbols_.insert(symbols_.end(), functions_.begin(), functions_.end());
    const std::span<const Elf64_Sym> symbols = symbols_;
    Elf64_Shdr& table = addSection(".symtab", SHT_SYMTAB, 0, append(symbols, alignof(Elf64_Sym)),
                                   symbols.size_bytes(), alignof(Elf64_Sym));
    table.sh_link = static_cast<Elf64_Word>(sections_.size());
    table.sh_info = 1;
    table.sh_entsize = sizeof(Elf64_Sym);
    addSection(".strtab", SHT_STRTAB, 0, append<char>(names_, 1), names_.size(), 1);
    Elf64_Shdr& last = addSection(".shstrtab", SHT_STRTAB, 0, 0, 0, 1);
    last.sh_offset = append<char>(sectionNames_, 1);
    last.sh_size = sectionNames_.size();
  }

  const fb::CodeObjectT& code_;
  Buffer file_;
  Word nextEntry_ = 0;
  std::vector<Elf64_Shdr> sections_{Elf64_Shdr{}};
  std::vector<Elf64_Sym> symbols_{Elf64_Sym{}};
  std::vector<Elf64_Sym> functions_;
  std::string names_{'\0'};
  std::string sectionNames_{'\0'};
};

}  // namespace

Buffer buildStandInCode(const fb::CodeObjectT& code) { return Builder(code).build(); }

}  // namespace hsareplay::replay
