#include "mock_hsa/process/callers.h"

#include <dlfcn.h>
#include <link.h>

#include <utility>

#include "rocm/api/batches.h"

namespace hsareplay::mock {
namespace {

struct ExportedCall {
  Word address;
  Word firstArgument;
};
thread_local std::array<ExportedCall, kFunctionIdLimit> tExportedCalls;
thread_local FunctionId tLatestExport = FunctionId::None;
thread_local Word tLatestExportsCaller = 0;

// A batch can hold more copies. The later ones are then taken to have the program's own signals.
struct ExportedCopies {
  std::array<Word, 32> completions;
  std::size_t count;
  std::size_t taken;
};
thread_local ExportedCopies tExportedCopies;

}  // namespace

void Callers::setTools(const std::vector<void*>& libraries) {
  struct Search {
    std::vector<Word> bases;
    Ranges* code;
  };
  // Every list stays reachable, or a leak checker would blame the program.
  static auto& everSet = *new std::list<Ranges>;
  Search search{{}, &everSet.emplace_back()};
  for (void* library : libraries) {
    if (const link_map* map = nullptr; ::dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&map)) == 0)
      search.bases.push_back(map->l_addr);
  }
  dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t, void* data) {
        const Search& wanted = *static_cast<Search*>(data);
        if (std::ranges::count(wanted.bases, info->dlpi_addr) == 0) return 0;
        for (const Elf64_Phdr& segment : std::span(info->dlpi_phdr, info->dlpi_phnum)) {
          if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0)
            wanted.code->emplace_back(info->dlpi_addr + segment.p_vaddr, segment.p_memsz);
        }
        return 0;
      },
      &search);
  if (!search.code->empty()) hasTools_ = true;
  toolCode_ = search.code;
}

bool Callers::isInTool(Word address) const {
  return std::ranges::any_of(toolCode(),
                             [&](const auto& code) { return address - code.first < code.second; });
}

void Callers::noteExport(FunctionId function, Word address, Word firstArgument) {
  if (!hasTools_) hasTools_ = true;
  if (isInTool(address)) return;
  tExportedCalls[indexOf(function)] = {address, firstArgument};
  tLatestExport = function;
  tLatestExportsCaller = address;
}

protocol::CallSite Callers::latestExport() {
  return {.caller = tLatestExportsCaller, .function = tLatestExport};
}

void Callers::noteCopies(const Function& function, Word address, const Args& args) const {
  if (isInTool(address)) return;
  ExportedCopies& copies = tExportedCopies = {};
  const auto note = [&](const Args& copy) {
    if (copies.count < copies.completions.size())
      copies.completions.at(copies.count++) = function.argument(copy, Usage::Completion);
    return Word{0};
  };
  if (function.kind != Class::Batch) return static_cast<void>(note(args));
  splitBatch(function, args, note, [](const Args& /*rest*/, Unsplit /*why*/) { return Word{0}; });
}

Word Callers::takeCompletion() {
  ExportedCopies& copies = tExportedCopies;
  return copies.taken < copies.count ? copies.completions.at(copies.taken++) : 0;
}

Caller Callers::matchExport(const Function& function, Word address, Word firstArgument) const {
  // The loader extension has no exports, and no place in the tools' table.
  if (function.table == Table::Loader) return {address, isInTool(address)};
  ExportedCall& exported = tExportedCalls[indexOf(function.id)];
  // A tool may pass one batch on as several calls, with descriptors of its own.
  if (function.kind == Class::Batch && exported.address != 0)
    return {exported.address, false, isInTool(address) ? address : 0};
  const bool same = function.arity == 0 ||
                    narrowed(function.storage[0].type, exported.firstArgument ^ firstArgument) == 0 ||
                    !function.storage[0].keepsValue();
  if (exported.address != 0 && same)
    return {std::exchange(exported.address, 0), false, isInTool(address) ? address : 0};
  return {address, !toolCode().empty()};
}

}  // namespace hsareplay::mock
