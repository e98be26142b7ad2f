// The functions of libdw that the symbolizer calls, as a table that the linker or dlsym fills.
#pragma once

#include <elfutils/libdwfl.h>

// clang-format off
#define HSAREPLAY_LIBDW_FUNCTIONS(F) \
  F(dwarf_attr_integrate) F(dwarf_child) F(dwarf_filesrc) F(dwarf_formstring) F(dwarf_formudata) \
  F(dwarf_getsrc_die) F(dwarf_getsrcfiles) F(dwarf_lineaddr) F(dwarf_lineendsequence) F(dwarf_lineno) \
  F(dwarf_linesrc) F(dwarf_next_lines) F(dwarf_onesrcline) F(dwarf_ranges) F(dwarf_siblingof) F(dwarf_tag) \
  F(dwfl_begin) F(dwfl_build_id_find_debuginfo) F(dwfl_end) F(dwfl_frame_pc) F(dwfl_getmodules) \
  F(dwfl_getthread_frames) F(dwfl_attach_state) F(dwfl_linux_proc_find_elf) F(dwfl_linux_proc_report) \
  F(dwfl_module_addrinfo) F(dwfl_module_getdwarf) F(dwfl_module_info) F(dwfl_module_nextcu) \
  F(dwfl_module_build_id) F(dwfl_module_getelf) F(dwfl_report_begin) F(dwfl_report_elf) F(dwfl_report_end) \
  F(dwfl_thread_state_registers)
// clang-format on

namespace hsareplay {

struct Libdw {
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares the member.
#define HSAREPLAY_MEMBER(name) decltype(&::name) name;
  HSAREPLAY_LIBDW_FUNCTIONS(HSAREPLAY_MEMBER)
#undef HSAREPLAY_MEMBER
};

}  // namespace hsareplay
