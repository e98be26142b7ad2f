#include "rocm/code/disassembler.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>

#include "os/error.h"
#include "os/text/user_text.h"
#include "rocm/code/target.h"

namespace hsareplay::inline rocm {
namespace {

using Instruction = Disassembler::Instruction;

Word readInstructionBytes(Word from, char* to, Word size, Instruction* instruction) {
  const Word offset = std::min(from - instruction->address, instruction->bytes.size());
  return textOf(instruction->bytes.subspan(offset)).copy(to, size);
}

// comgr calls this, so it must not throw. Without memory, the instruction goes without its text.
void takeInstructionText(const char* text, Instruction* instruction) {
  try {
    instruction->text = trimmed(text);
  } catch (const std::bad_alloc&) {
    instruction->text.clear();
  }
}

void takeBranchTarget(Word address, Instruction* instruction) { instruction->target = address; }

// A comgr that the program has loaded comes first, because two copies of LLVM in one process conflict.
void* openComgr() {
  for (const int flags : {RTLD_NOLOAD, 0}) {
    for (const char* name : {"libamd_comgr.so.3", "libamd_comgr.so.2", "libamd_comgr.so"}) {
      if (void* library = ::dlopen(name, RTLD_LAZY | flags)) return library;
    }
  }
  throw Error(fmt::format("disassembly needs AMD's libamd_comgr: {}", ::dlerror()));
}

Entry comgrFunction(const char* name) {
  void* function = ::dlsym(openComgr(), name);
  if (function == nullptr) throw Error(fmt::format("libamd_comgr lacks {}", name));
  return reinterpret_cast<Entry>(function);
}

bool comgrSucceeded(Word status) { return narrowed(Type::U32, status) == 0; }

}  // namespace

void Disassembler::requireLibrary() { openComgr(); }

Disassembler::Disassembler(const std::string& processor)
    : decode_(comgrFunction("amd_comgr_disassemble_instruction")) {
  const Entry destroy = comgrFunction("amd_comgr_destroy_disassembly_info");
  void* info = nullptr;
  if (!comgrSucceeded(callEntry(comgrFunction("amd_comgr_create_disassembly_info"),
                                Target{processor}.isaName().c_str(), readInstructionBytes,
                                takeInstructionText, takeBranchTarget, &info)))
    throw Error(fmt::format("this libamd_comgr does not know {}", processor));
  info_.reset(info, [destroy](void* handle) { callEntry(destroy, handle); });
}

Instruction Disassembler::first(const ElfView::Code& code) const {
  Instruction instruction{code.address, code.bytes};
  Word size = 0;
  if (!comgrSucceeded(callEntry(decode_, info_.get(), code.address, &instruction, &size)) || size == 0) {
    instruction.text.clear();
    size = sizeof(std::uint32_t);
  }
  instruction.bytes = code.bytes.first(std::min(size, code.bytes.size()));
  return instruction;
}

std::vector<Instruction> Disassembler::all(const ElfView::Code& code) const {
  std::vector<Instruction> instructions;
  for (Word offset = 0; offset < code.bytes.size(); offset += instructions.back().bytes.size())
    instructions.push_back(first({code.address + offset, code.bytes.subspan(offset)}));
  return instructions;
}

}  // namespace hsareplay::inline rocm
