#include "agents/debug/line_table.h"

#include <dlfcn.h>
#include <elfutils/libdw.h>

#include <memory>

#include "os/file.h"

namespace hsareplay::agents::debug {

LineTable readLineTable(Bytes elf, Word loadAddress) {
  void* library = ::dlopen("libdw.so.1", RTLD_LAZY);
  ::dlerror();
  if (library == nullptr) return {};
#define LIBDW(name) reinterpret_cast<decltype(&::name)>(::dlsym(library, #name))
  const File file = File::inMemory("hsareplay-code");
  file.writeAt(0, elf);
  const std::unique_ptr<Dwarf, int (*)(Dwarf*)> dwarf(LIBDW(dwarf_begin)(file.descriptor(), DWARF_C_READ),
                                                      LIBDW(dwarf_end));
  const auto [lineAt, addressOf, numberOf, fileOf, endsSequence] =
      std::tuple(LIBDW(dwarf_onesrcline), LIBDW(dwarf_lineaddr), LIBDW(dwarf_lineno), LIBDW(dwarf_linesrc),
                 LIBDW(dwarf_lineendsequence));
  LineTable table;
  Dwarf_CU* unit = nullptr;
  Dwarf_Lines* lines = nullptr;
  std::size_t count = 0;
  for (Dwarf_Off next = 0; dwarf && LIBDW(dwarf_next_lines)(dwarf.get(), next, &next, &unit, nullptr, nullptr,
                                                            &lines, &count) == 0;) {
    for (std::size_t i = 0; i < count; ++i) {
      Dwarf_Line* line = lineAt(lines, i);
      Dwarf_Addr address = 0;
      int number = 0;
      bool isEnd = false;
      const char* name = fileOf(line, nullptr, nullptr);
      if (name != nullptr && addressOf(line, &address) == 0 && numberOf(line, &number) == 0 && number > 0 &&
          endsSequence(line, &isEnd) == 0 && !isEnd)
        table[loadAddress + address] = {name, static_cast<std::size_t>(number)};
    }
  }
#undef LIBDW
  return table;
}

}  // namespace hsareplay::agents::debug
