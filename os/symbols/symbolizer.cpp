#include "os/symbols/symbolizer.h"

#include <dlfcn.h>
#include <dwarf.h>
#include <fcntl.h>

#include <algorithm>
#include <atomic>
#include <filesystem>

#include "os/file.h"
#include "os/symbols/libdw.h"
#include "os/text/printable.h"

namespace hsareplay {
namespace {

// The last module that starts at or before the address. Zeroed variables lie beyond what is mapped from a
// file, so the module's end is no limit.
Dwfl_Module* moduleBefore(const Libdw* dw, Dwfl* session, Word address) {
  struct Search {
    Word address;
    Dwfl_Module* module = nullptr;
    Dwarf_Addr start = 0;
  } search{address};
  const auto consider = [](Dwfl_Module* module, void**, const char*, Dwarf_Addr start, void* data) -> int {
    if (auto& best = *static_cast<Search*>(data); start <= best.address && start >= best.start)
      best = {best.address, module, start};
    return DWARF_CB_OK;
  };
  if (session != nullptr) dw->dwfl_getmodules(session, consider, &search, 0);
  return search.module;
}

bool covers(const Libdw& dw, Dwarf_Die& entry, Word address) {
  Dwarf_Addr base = 0;
  Dwarf_Addr start = 0;
  Dwarf_Addr end = 0;
  for (std::ptrdiff_t next = 0; (next = dw.dwarf_ranges(&entry, next, &base, &start, &end)) > 0;) {
    // Linkers leave the ranges of discarded functions at address 0.
    if (start != 0 && start <= address && address < end) return true;
  }
  return false;
}

// Appends the inlined calls that cover the address, innermost first. dwarf_getscopes does not look inside
// namespaces, where clang puts functions.
bool findInlinedCalls(const Libdw& dw, Dwarf_Die& parent, Word address, std::vector<Dwarf_Die>& calls,
                      int depth = 0) {
  constexpr int kDeepestNesting = 500;  // Damaged DWARF must not overflow the stack.
  Dwarf_Die child{};
  if (depth == kDeepestNesting || dw.dwarf_child(&parent, &child) != 0) return false;
  do {
    const bool isCall = dw.dwarf_tag(&child) == DW_TAG_inlined_subroutine;
    const bool isCovered = covers(dw, child, address);
    if (isCall && !isCovered) continue;
    if (!findInlinedCalls(dw, child, address, calls, depth + 1) && !isCovered) continue;
    if (isCall) calls.push_back(child);
    return true;
  } while (dw.dwarf_siblingof(&child, &child) == 0);
  return false;
}

std::string functionOf(const Libdw& dw, Dwarf_Die& call) {
  for (const unsigned key : {DW_AT_linkage_name, DW_AT_name}) {
    Dwarf_Attribute attribute{};
    if (const char* name = dw.dwarf_formstring(dw.dwarf_attr_integrate(&call, key, &attribute)))
      return demangle(name);
  }
  return {};
}

SourceLine callSiteOf(const Libdw& dw, Dwarf_Die& unit, Dwarf_Die& call) {
  const auto read = [&](unsigned key, Dwarf_Word& value) {
    Dwarf_Attribute attribute{};
    return dw.dwarf_formudata(dw.dwarf_attr_integrate(&call, key, &attribute), &value) == 0;
  };
  Dwarf_Files* files = nullptr;
  Dwarf_Word file = 0;
  Dwarf_Word number = 0;
  if (dw.dwarf_getsrcfiles(&unit, &files, nullptr) != 0 || !read(DW_AT_call_file, file)) return {};
  const char* path = dw.dwarf_filesrc(files, file, nullptr, nullptr);
  return {path != nullptr ? path : "", read(DW_AT_call_line, number) ? number : 0};
}

SourceLine sourceLineOf(const Libdw& dw, Dwarf_Line* line) {
  const char* path = dw.dwarf_linesrc(line, nullptr, nullptr);
  int number = 0;
  if (path == nullptr || dw.dwarf_lineno(line, &number) != 0) return {};
  return {path, static_cast<std::size_t>(std::max(number, 0))};
}

}  // namespace

const Libdw* loadLibdw() {
  // No guard protects this: dlopen takes the loader's lock, and a library's constructor may get here too.
  static std::atomic<const Libdw*> loaded{nullptr};
  if (loaded != nullptr) return loaded;
  void* library = ::dlopen("libdw.so.1", RTLD_LAZY);
  bool isComplete = true;
  const auto find = [&](const char* name) {
    void* function = library != nullptr ? ::dlsym(library, name) : nullptr;
    isComplete = isComplete && function != nullptr;
    return function;
  };
#define HSAREPLAY_FIND(name) reinterpret_cast<decltype(&::name)>(find(#name)),
  const Libdw functions{HSAREPLAY_LIBDW_FUNCTIONS(HSAREPLAY_FIND)};
  ::dlerror();
  return isComplete ? loaded = new Libdw(functions) : nullptr;
}

// What libdw's callbacks need.
struct Symbolizer::Context {
  static int findElf(Dwfl_Module* module, void** data, const char* name, Dwarf_Addr base, char** path,
                     Elf** elf) {
    const auto& self = *static_cast<const Context*>(*data);
    // A program may have been built again since it started, and a container has files of its own.
    const std::string file = name == self.program && std::string_view(name).ends_with(" (deleted)")
                                 ? self.folder + "/exe"
                             : *name == '/' ? self.root + name
                                            : name;
    return self.dw->dwfl_linux_proc_find_elf(module, data, file.c_str(), base, path, elf);
  }

  static bool readWord(Dwfl* /*session*/, Dwarf_Addr address, Dwarf_Word* value, void* self) {
    return (*static_cast<Context*>(self)->read)(address, *value);
  }
  static bool setRegisters(Dwfl_Thread* thread, void* data) {
    const auto& self = *static_cast<const Context*>(data);
    return self.dw->dwfl_thread_state_registers(thread, 0, std::tuple_size_v<Registers>,
                                                self.registers->data());
  }
  static constexpr Dwfl_Thread_Callbacks kThreadCallbacks{
      [](Dwfl* /*session*/, void* /*self*/, void** /*thread*/) { return 0; },
      [](Dwfl* /*session*/, pid_t /*id*/, void* self, void** thread) { return *thread = self, true; },
      readWord,
      setRegisters,
      nullptr,
      nullptr};

  const Libdw* dw;
  // The standard search for debug information would also ask debuginfod servers.
  Dwfl_Callbacks localFiles{findElf, dw->dwfl_build_id_find_debuginfo, nullptr, nullptr};
  pid_t process = 0;
  std::string folder{};  // The process's, in /proc.
  std::string root{};    // Empty if the process sees the same files as we do.
  std::string program{};
  bool isAttached = false;
  const Registers* registers = nullptr;
  const WordReader* read = nullptr;
};

Symbolizer::Symbolizer(const Libdw* libdw) : dw_(libdw) {
  if (dw_ == nullptr) return;
  context_ = std::make_unique<Context>(dw_);
  session_ = {dw_->dwfl_begin(&context_->localFiles), dw_->dwfl_end};
}

Symbolizer::Symbolizer(Symbolizer&&) noexcept = default;
Symbolizer::~Symbolizer() = default;

Symbolizer::Symbolizer(const Libdw* libdw, pid_t process) : Symbolizer(libdw) {
  if (!session_) return;
  context_->process = process;
  context_->folder = "/proc/" + std::to_string(process);
  std::error_code ignored;
  if (std::filesystem::read_symlink(context_->folder + "/ns/mnt", ignored) !=
      std::filesystem::read_symlink("/proc/self/ns/mnt", ignored))
    context_->root = context_->folder + "/root";
  refresh();
}

void Symbolizer::refresh() {
  if (!session_) return;
  std::error_code isGone;
  const std::filesystem::path program = std::filesystem::read_symlink(context_->folder + "/exe", isGone);
  // What is known of a process that has ended still serves for the addresses that it left.
  if (isGone && !context_->program.empty()) return;
  context_->program = program;
  sources_.clear();
  dw_->dwfl_report_begin(session_.get());
  dw_->dwfl_linux_proc_report(session_.get(), context_->process);
  dw_->dwfl_report_end(session_.get(), nullptr, nullptr);
  const auto adopt = [](Dwfl_Module*, void** data, const char*, Dwarf_Addr, void* context) -> int {
    *data = context;
    return DWARF_CB_OK;
  };
  dw_->dwfl_getmodules(session_.get(), adopt, context_.get(), 0);
}

Symbolizer::Symbolizer(const Libdw* libdw, const std::string& path, Word bias) : Symbolizer(libdw) {
  // If libdw opened the file, the programs that this process starts would inherit it.
  File file(::open(path.c_str(), O_RDONLY | O_CLOEXEC), path);
  if (!session_ || !file) return;
  if (dw_->dwfl_report_elf(session_.get(), path.c_str(), path.c_str(), file.descriptor(), bias, true) !=
      nullptr)
    file.release();
  dw_->dwfl_report_end(session_.get(), nullptr, nullptr);
}

Symbolizer::Symbol Symbolizer::symbolAt(Word address) const {
  Dwfl_Module* module = moduleBefore(dw_, session_.get(), address);
  if (module == nullptr) return {};
  Dwarf_Addr start = 0;
  Dwarf_Addr end = 0;
  const char* path = dw_->dwfl_module_info(module, nullptr, &start, &end, nullptr, nullptr, nullptr, nullptr);
  GElf_Off offset = 0;
  GElf_Sym symbol{};
  const char* name = dw_->dwfl_module_addrinfo(module, address, &offset, &symbol, nullptr, nullptr, nullptr);
  const std::string_view versioned = name != nullptr && offset < symbol.st_size ? name : "";
  if (versioned.empty() && address >= end) return {};
  return {path, address - start, demangle(std::string(versioned.substr(0, versioned.find('@')))),
          versioned.empty() ? 0 : address - offset};
}

Buffer Symbolizer::buildIdAt(Word address) const {
  Dwfl_Module* module = moduleBefore(dw_, session_.get(), address);
  GElf_Addr ignored = 0;
  const unsigned char* bits = nullptr;
  if (module == nullptr || dw_->dwfl_module_getelf(module, &ignored) == nullptr) return {};
  const int size = dw_->dwfl_module_build_id(module, &bits, &ignored);
  return size > 0 ? Buffer(bits, bits + size) : Buffer();
}

Word Symbolizer::start() const {
  Dwarf_Addr start = 0;
  if (Dwfl_Module* module = moduleBefore(dw_, session_.get(), ~Word{0}))
    dw_->dwfl_module_info(module, nullptr, &start, nullptr, nullptr, nullptr, nullptr, nullptr);
  return start;
}

const std::vector<Symbolizer::SourceFrame>& Symbolizer::sourceAt(Word address) const {
  std::vector<SourceFrame>& frames = sources_[address];
  if (!frames.empty()) return frames;
  SourceLine line;
  Dwfl_Module* module = moduleBefore(dw_, session_.get(), address);
  Dwarf_Addr bias = 0;
  // libdw's own search for the unit goes by .debug_aranges, which clang does not write.
  for (Dwarf_Die* unit = nullptr;
       module != nullptr && (unit = dw_->dwfl_module_nextcu(module, unit, &bias)) != nullptr;) {
    if (!covers(*dw_, *unit, address - bias)) continue;
    line = sourceLineOf(*dw_, dw_->dwarf_getsrc_die(unit, address - bias));
    std::vector<Dwarf_Die> calls;
    findInlinedCalls(*dw_, *unit, address - bias, calls);
    for (Dwarf_Die& call : calls)
      frames.push_back({functionOf(*dw_, call), std::exchange(line, callSiteOf(*dw_, *unit, call))});
    break;
  }
  frames.push_back({symbolAt(address).name, std::move(line)});
  return frames;
}

LineTable Symbolizer::lineTable() const {
  Dwfl_Module* module = moduleBefore(dw_, session_.get(), ~Word{0});
  Dwarf_Addr bias = 0;
  Dwarf* dwarf = module != nullptr ? dw_->dwfl_module_getdwarf(module, &bias) : nullptr;
  LineTable table;
  Dwarf_CU* unit = nullptr;
  Dwarf_Lines* lines = nullptr;
  std::size_t count = 0;
  for (Dwarf_Off next = 0; dwarf != nullptr && dw_->dwarf_next_lines(dwarf, next, &next, &unit, nullptr,
                                                                     nullptr, &lines, &count) == 0;) {
    for (std::size_t i = 0; i < count; ++i) {
      Dwarf_Line* row = dw_->dwarf_onesrcline(lines, i);
      Dwarf_Addr start = 0;
      bool isEnd = false;
      if (SourceLine line = sourceLineOf(*dw_, row); line.number > 0 &&
                                                     dw_->dwarf_lineaddr(row, &start) == 0 &&
                                                     dw_->dwarf_lineendsequence(row, &isEnd) == 0 && !isEnd)
        table[bias + start] = std::move(line);
    }
  }
  return table;
}

std::vector<Word> Symbolizer::unwind(const Registers& registers, const WordReader& read,
                                     std::size_t mostFrames) const {
  if (!session_) return {};
  context_->registers = &registers;
  context_->read = &read;
  context_->isAttached =
      context_->isAttached || dw_->dwfl_attach_state(session_.get(), nullptr, context_->process,
                                                     &Context::kThreadCallbacks, context_.get());
  struct Walk {
    const Libdw* dw;
    std::size_t mostFrames;
    std::vector<Word> addresses{};
  } walk{dw_, mostFrames};
  const auto collect = [](Dwfl_Frame* frame, void* data) -> int {
    auto& [dw, most, addresses] = *static_cast<Walk*>(data);
    Dwarf_Addr address = 0;
    bool interrupted = false;
    if (!dw->dwfl_frame_pc(frame, &address, &interrupted)) return DWARF_CB_ABORT;
    // Callers look one byte before a return address, and an interrupted frame has none.
    addresses.push_back(interrupted ? address + 1 : address);
    return addresses.size() < most ? DWARF_CB_OK : DWARF_CB_ABORT;
  };
  if (context_->isAttached) dw_->dwfl_getthread_frames(session_.get(), context_->process, collect, &walk);
  return std::move(walk.addresses);
}

}  // namespace hsareplay
