// The input is a code object, for the mock's loader and for what capture and the agents read of one.
#include <cstdlib>

#include "mock_hsa/code/code_image.h"
#include "os/elf_view.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace hsareplay;
  const hsareplay::Bytes input(data, size);
  const auto check = [&](hsareplay::Bytes part) {
    if (!part.empty() && (part.data() < data || part.data() + part.size() > data + size)) std::abort();
  };
  metadataOfCodeObject(input);
  for (const ElfView::Function& function : ElfView(input).functions()) check(function.code.bytes);
  try {
    const mock::CodeImage image = mock::CodeImage::parse(input);
    for (const mock::CodeImage::Segment& segment : image.segments) {
      check(segment.contents);
      if (segment.offset > image.loadSize || segment.contents.size() > image.loadSize - segment.offset)
        std::abort();
    }
    for (const mock::CodeRelocation& relocation : image.relocations) {
      if (relocation.offset > image.loadSize || relocation.bytes() > image.loadSize - relocation.offset)
        std::abort();
    }
  } catch (const mock::Refusal&) {
    return 0;
  }
  return 0;
}
