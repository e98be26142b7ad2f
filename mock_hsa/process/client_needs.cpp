#include "mock_hsa/process/client_needs.h"

#include <link.h>

#include <algorithm>
#include <cstring>

#include "rocm/api/table_layout.h"

namespace hsareplay::mock {
namespace {

// The dynamic section of a loaded module.
class DynamicSection {
 public:
  explicit DynamicSection(const dl_phdr_info& module) : base_(module.dlpi_addr) {
    for (const Elf64_Phdr& segment : std::span(module.dlpi_phdr, module.dlpi_phnum)) {
      if (segment.p_type != PT_DYNAMIC) continue;
      const auto* first = toPointer<const Elf64_Dyn>(base_ + segment.p_vaddr);
      const Elf64_Dyn* end = first;
      while (end->d_tag != DT_NULL) ++end;
      entries_ = {first, end};
    }
    names_ = tableAt<char>(DT_STRTAB);
  }

  // `tag` is DT_SONAME or DT_NEEDED.
  bool names(Elf64_Sxword tag, std::string_view prefix) const {
    return std::ranges::any_of(entries_, [&](const Elf64_Dyn& entry) {
      return entry.d_tag == tag && std::string_view(names_ + entry.d_un.d_val).starts_with(prefix);
    });
  }

  // Each symbol that the module cannot do without. Nothing in memory gives the length of the table of
  // symbols, but each import has a relocation.
  template <class Visitor>
  void forEachImport(Visitor visit) const {
    const auto* symbols = tableAt<Elf64_Sym>(DT_SYMTAB);
    const auto visitAll = [&](Elf64_Sxword tableTag, Elf64_Sxword sizeTag, Word skipped) {
      const std::span table(tableAt<Elf64_Rela>(tableTag), valueOf(sizeTag) / sizeof(Elf64_Rela));
      for (const Elf64_Rela& relocation : table.subspan(std::min(skipped, table.size()))) {
        const Elf64_Sym& symbol = symbols[ELF64_R_SYM(relocation.r_info)];
        if (symbol.st_shndx == SHN_UNDEF && ELF64_ST_BIND(symbol.st_info) == STB_GLOBAL)
          visit(std::string_view(names_ + symbol.st_name));
      }
    };
    visitAll(DT_RELA, DT_RELASZ, valueOf(DT_RELACOUNT));
    visitAll(DT_JMPREL, DT_PLTRELSZ, 0);
  }

 private:
  Word valueOf(Elf64_Sxword tag) const {
    const auto found = std::ranges::find(entries_, tag, &Elf64_Dyn::d_tag);
    return found != entries_.end() ? found->d_un.d_val : 0;
  }

  // The loader adds the base to these addresses only where the section is writable.
  template <class T>
  const T* tableAt(Elf64_Sxword tag) const {
    const Word address = valueOf(tag);
    return toPointer<const T>(address != 0 && address < base_ ? base_ + address : address);
  }

  Word base_;
  std::span<const Elf64_Dyn> entries_;
  const char* names_ = nullptr;
};

const RocrVersion* oldestWith(const Function& function) {
  const auto has = [&](const RocrVersion& version) {
    switch (function.table) {
      case Table::Core: return slotIn(function, version.coreTable.slots).has_value();
      case Table::Amd: return slotIn(function, version.amdTable.slots).has_value();
      case Table::Image: return slotIn(function, version.imageTable.slots).has_value();
      default: return true;
    }
  };
  if (has(kRocrVersions[0])) return kRocrVersions;
  // Whatever runs on a version between the first and the default one also runs on the default one.
  return std::find_if(&kDefaultRocr, std::end(kRocrVersions) - 1, has);
}

// Null for a module that imports no HSA function.
const RocrVersion* oldestFor(const DynamicSection& module) {
  const RocrVersion* oldest = nullptr;
  // Most modules have nothing to do with HSA, and some of those have very many relocations.
  if (!module.names(DT_NEEDED, "libhsa-runtime64")) return oldest;
  module.forEachImport([&](std::string_view name) {
    const Function* function = name.starts_with("hsa_") ? findFunction(name) : nullptr;
    if (function != nullptr)
      oldest = std::max(oldest != nullptr ? oldest : kRocrVersions, oldestWith(*function));
  });
  return oldest;
}

// AMD's OpenCL finds its GPUs with the same code as HIP.
bool isHipLibrary(const DynamicSection& section) {
  return section.names(DT_SONAME, "libamdhip64") || section.names(DT_SONAME, "libamdocl64");
}

bool hasConstantText(const dl_phdr_info& module, std::string_view text) {
  return std::ranges::any_of(std::span(module.dlpi_phdr, module.dlpi_phnum), [&](const Elf64_Phdr& segment) {
    return segment.p_type == PT_LOAD && (segment.p_flags & (PF_R | PF_W)) == PF_R &&
           ::memmem(toPointer<const void>(module.dlpi_addr + segment.p_vaddr), segment.p_filesz, text.data(),
                    text.size()) != nullptr;
  });
}

void addNeedsOf(const dl_phdr_info& module, ClientNeeds& needs) {
  const std::string_view path = module.dlpi_name;
  if (path.substr(path.rfind('/') + 1).starts_with("libhsareplay-")) return;
  const DynamicSection section(module);
  const bool isHip = isHipLibrary(section);
  const RocrVersion* oldest = oldestFor(section);
  // Only the newest HIP can be built to look ROCr's functions up by name.
  if (isHip && oldest == nullptr) oldest = std::end(kRocrVersions) - 1;
  if (oldest == nullptr) return;
  needs.oldest = std::max(needs.oldest, oldest);
  if (isHip && oldest->isLastForItsHip && (needs.newest == nullptr || oldest < needs.newest))
    needs.newest = oldest;
}

}  // namespace

ClientNeeds clientNeeds() {
  struct Scan {
    ClientNeeds needs;
    Word changes = 0;
    bool isAtFirst = true;
  };
  static Scan scan;
  scan.isAtFirst = true;
  ::dl_iterate_phdr(
      [](dl_phdr_info* module, std::size_t /*size*/, void* /*data*/) {
        if (std::exchange(scan.isAtFirst, false)) {
          const Word changes = module->dlpi_adds + module->dlpi_subs;
          if (std::exchange(scan.changes, changes) == changes) return 1;
          scan.needs = {};
        }
        addNeedsOf(*module, scan.needs);
        return 0;
      },
      nullptr);
  return scan.needs;
}

// HIP has a table with the name of each target that it knows. Of a library that lacks even an old and common
// name, nothing can be said.
bool hipKnowsTarget(std::string_view target) {
  const auto lacksTarget = [](dl_phdr_info* module, std::size_t /*size*/, void* wanted) -> int {
    return isHipLibrary(DynamicSection(*module)) &&
           !hasConstantText(*module, *static_cast<std::string_view*>(wanted)) &&
           hasConstantText(*module, "gfx90a");
  };
  return ::dl_iterate_phdr(lacksTarget, &target) == 0;
}

}  // namespace hsareplay::mock
