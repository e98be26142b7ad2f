#include "replay/play/stand_in_code.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "mock_hsa/code/code_image.h"

namespace hsareplay::replay {
namespace {

using mock::CodeImage;

fb::CodeObjectT codeWith(std::size_t symbols) {
  fb::CodeObjectT code;
  code.elf_flags = 0x53f;
  code.elf_abi_version = 2;
  for (std::size_t i = 0; i < symbols; ++i)
    code.symbols.emplace_back(std::make_unique<fb::SymbolT>())->name = "symbol" + std::to_string(i);
  return code;
}

RC_GTEST_PROP(StandInCode, HasTheSymbolsThatWereRecorded, ()) {
  fb::CodeObjectT code = codeWith(*rc::gen::inRange(0, 12));
  for (const auto& symbol : code.symbols) {
    symbol->kernel = *rc::gen::arbitrary<bool>();
    symbol->weak = *rc::gen::arbitrary<bool>();
    symbol->alignment = 16;
    if (symbol->kernel) {
      symbol->name += *rc::gen::element<std::string>(".kd", "");
      symbol->kernarg_size = *rc::gen::arbitrary<std::uint32_t>();
      symbol->group_size = *rc::gen::arbitrary<std::uint32_t>();
      symbol->private_size = *rc::gen::arbitrary<std::uint32_t>();
    } else {
      symbol->size = *rc::gen::arbitrary<std::uint32_t>();
      symbol->alignment = 1U << *rc::gen::inRange(0, 13);
      symbol->writable = *rc::gen::arbitrary<bool>();
    }
  }
  const trace::Buffer elf = buildStandInCode(code);
  const CodeImage image = CodeImage::parse(elf);
  RC_ASSERT(image.target.value_or(mock::Target{}).isaName() == "amdgcn-amd-amdhsa--gfx90a");
  RC_ASSERT(image.symbols.size() == code.symbols.size());
  for (const auto& want : code.symbols) {
    const auto got = std::ranges::find(image.symbols, want->name, &mock::CodeSymbol::name);
    RC_ASSERT(got != image.symbols.end());
    RC_ASSERT(std::tie(got->kernel, got->size, got->alignment, got->writable, got->kernargSize,
                       got->groupSize, got->privateSize) ==
              std::tie(want->kernel, want->size, want->alignment, want->writable, want->kernarg_size,
                       want->group_size, want->private_size));
    RC_ASSERT(got->global != want->weak);
  }
}

TEST(StandInCode, AKernelKeepsItsDescriptorAndEndsAtOnce) {
  fb::CodeObjectT code = codeWith(1);
  fb::SymbolT& kernel = *code.symbols[0];
  kernel.name = "k.kd";
  kernel.kernel = true;
  kernel.descriptor.assign(64, 0x5a);
  const trace::Buffer elf = buildStandInCode(code);
  const trace::Word offset = CodeImage::parse(elf).symbols.at(0).offset;
  const trace::Bytes descriptor = trace::Bytes(elf).subspan(offset, 64);
  EXPECT_THAT(std::vector(descriptor.begin() + 24, descriptor.end()), ::testing::Each(0x5a));
  const trace::Word entry = offset + trace::elementOf(descriptor, trace::Type::I64, 2);
  EXPECT_EQ(trace::elementOf(trace::Bytes(elf).subspan(entry), trace::Type::U32), 0xbf810000);
}

TEST(CodeImage, ACodeObjectCutAtAnyByteIsRefused) {
  const trace::Buffer elf = buildStandInCode(codeWith(2));
  for (std::size_t size = 0; size < elf.size(); ++size)
    EXPECT_THROW(CodeImage::parse(trace::Bytes(elf).first(size)), mock::Refusal) << size;
}

}  // namespace
}  // namespace hsareplay::replay
