#include "agents/base/disassembler.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include "trace/error.h"
#include "trace/user_text.h"

namespace hsareplay::agents {
namespace {

using trace::Word;

struct Decoding {
  const trace::ElfView::Code& code;
  std::string text{};
};

Word readCode(Word from, char* to, Word size, Decoding* decoding) {
  const trace::Bytes bytes = decoding->code.bytes;
  const Word offset = std::min(from - decoding->code.address, bytes.size());
  return trace::textOf(bytes.subspan(offset)).copy(to, size);
}

void takeInstruction(const char* text, Decoding* decoding) { decoding->text = trace::trimmed(text); }
void takeTarget(Word address, Decoding* decoding) { decoding->text += fmt::format(" <{:#x}>", address); }

// One that the program has loaded comes first, as two copies of LLVM do not get on.
void* openComgr() {
  for (const int flags : {RTLD_NOLOAD, 0}) {
    for (const char* name : {"libamd_comgr.so.3", "libamd_comgr.so.2", "libamd_comgr.so"}) {
      if (void* library = ::dlopen(name, RTLD_LAZY | flags)) return library;
    }
  }
  throw Error(fmt::format("disassembly needs AMD's libamd_comgr: {}", ::dlerror()));
}

}  // namespace

Disassembler::Disassembler() {
  void* library = openComgr();
  const auto find = [&](const char* name) {
    void* function = ::dlsym(library, name);
    if (function == nullptr) throw Error(fmt::format("libamd_comgr lacks {}", name));
    return reinterpret_cast<trace::Entry>(function);
  };
  create_ = find("amd_comgr_create_disassembly_info");
  decode_ = find("amd_comgr_disassemble_instruction");
  destroy_ = find("amd_comgr_destroy_disassembly_info");
}

std::vector<Disassembler::Instruction> Disassembler::instructions(const std::string& processor,
                                                                  const trace::ElfView::Code& code) const {
  const auto succeeded = [](Word status) { return narrowed(trace::Type::U32, status) == 0; };
  Word info = 0;
  if (!succeeded(trace::callEntry(create_, ("amdgcn-amd-amdhsa--" + processor).c_str(), readCode,
                                  takeInstruction, takeTarget, &info)))
    throw Error(fmt::format("this libamd_comgr does not know {}", processor));
  std::vector<Instruction> all;
  for (Word offset = 0; offset < code.bytes.size(); offset += all.back().bytes.size()) {
    Decoding decoding{code};
    Word size = 0;
    if (!succeeded(trace::callEntry(decode_, info, code.address + offset, &decoding, &size)) || size == 0) {
      decoding.text = "<not an instruction>";
      size = sizeof(std::uint32_t);
    }
    all.push_back({code.address + offset,
                   code.bytes.subspan(offset, std::min(size, code.bytes.size() - offset)),
                   std::move(decoding.text)});
  }
  trace::callEntry(destroy_, info);
  return all;
}

}  // namespace hsareplay::agents
