#include "replay/play/stand_in_code.h"

#include <elf.h>
#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <nlohmann/json.hpp>
#include <numeric>

#include "mock_hsa/device/packet_effects.h"
#include "mock_hsa/machine/devices.h"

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
    if (symbol->kernel) {
      symbol->alignment = 16;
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
  const Buffer elf = buildStandInCode(code);
  const CodeImage image = CodeImage::parse(elf);
  RC_ASSERT(image.target.value_or(Target{}).isaName() == "amdgcn-amd-amdhsa--gfx90a");
  RC_ASSERT(image.symbols.size() == code.symbols.size());
  for (const auto& want : code.symbols) {
    const auto got = std::ranges::find(image.symbols, want->name, &mock::CodeSymbol::name);
    RC_ASSERT(got != image.symbols.end());
    RC_ASSERT(
        std::tie(got->kernel, got->writable, got->kernargSize, got->groupSize, got->privateSize) ==
        std::tie(want->kernel, want->writable, want->kernarg_size, want->group_size, want->private_size));
    RC_ASSERT(want->kernel || std::tie(got->size, got->alignment) == std::tie(want->size, want->alignment));
    RC_ASSERT(got->global != want->weak);
  }
}

TEST(StandInCode, AKernelKeepsItsDescriptorAndEndsAtOnce) {
  fb::CodeObjectT code = codeWith(1);
  fb::SymbolT& kernel = *code.symbols[0];
  kernel.name = "k.kd";
  kernel.kernel = true;
  kernel.descriptor.assign(64, 0x5a);
  const Buffer elf = buildStandInCode(code);
  const Word offset = CodeImage::parse(elf).symbols.at(0).offset;
  const Bytes descriptor = Bytes(elf).subspan(offset, 64);
  EXPECT_THAT(std::vector(descriptor.begin() + 24, descriptor.end()), ::testing::Each(0x5a));
  const Word entry = offset + elementOf(descriptor, Type::I64, 2);
  EXPECT_EQ(elementOf(Bytes(elf).subspan(entry), Type::U32), 0xbf810000);
}

TEST(CodeImage, ACodeObjectCutAtAnyByteIsRefused) {
  const Buffer elf = buildStandInCode(codeWith(2));
  for (std::size_t size = 0; size < elf.size(); ++size)
    EXPECT_THROW(CodeImage::parse(Bytes(elf).first(size)), mock::Refusal) << size;
}

// The section table ends a stand-in, so a section's contents go in front of it and its header behind.
void addSection(Buffer& elf, Elf64_Shdr section, Bytes contents) {
  Elf64_Ehdr header;
  std::memcpy(&header, elf.data(), sizeof header);
  section.sh_offset = header.e_shoff;
  section.sh_size = contents.size();
  Buffer padded(contents.begin(), contents.end());
  padded.resize((padded.size() + 7) / 8 * 8);
  elf.insert(elf.begin() + static_cast<std::ptrdiff_t>(header.e_shoff), padded.begin(), padded.end());
  elf.resize(elf.size() + sizeof section);
  std::memcpy(&elf[elf.size() - sizeof section], &section, sizeof section);
  header.e_shoff += padded.size();
  ++header.e_shnum;
  std::memcpy(elf.data(), &header, sizeof header);
}

// In a signature, p is a pointer, q is 16 bytes, and a digit is a value of that size. Each argument starts a
// word.
nlohmann::json metadataOf(const std::string& name, std::string_view signature) {
  nlohmann::json kernel{
      {".name", name}, {".symbol", name + ".kd"}, {".vgpr_count", 17}, {".sgpr_count", 300}};
  Word offset = 0;
  for (const char letter : signature) {
    kernel[".args"].push_back({{".offset", std::exchange(offset, offset + (letter == 'q' ? 16 : 8))},
                               {".size", letter == '4'   ? 4
                                         : letter == 'q' ? 16
                                                         : 8},
                               {".value_kind", letter == 'p' ? "global_buffer" : "by_value"}});
  }
  kernel[".args"].push_back({{".offset", offset}, {".size", 8}, {".value_kind", "hidden_global_offset_x"}});
  kernel[".kernarg_segment_size"] = offset + 8;
  return kernel;
}

// One kernel, and a variable that holds its address.
Buffer codeWithKernel(const std::string& name, const nlohmann::json& metadata) {
  fb::CodeObjectT code = codeWith(2);
  code.symbols[0]->name = name + ".kd";
  code.symbols[0]->kernel = true;
  code.symbols[1]->size = 8;
  Buffer elf = buildStandInCode(code);

  constexpr Elf64_Word kSymbolTable = 4;
  const Elf64_Rela relocation{CodeImage::parse(elf).symbols.at(1).offset, ELF64_R_INFO(1, 3), 0};
  addSection(elf, {0, SHT_RELA, 0, 0, 0, 0, kSymbolTable, 0, 8, sizeof relocation},
             bytesOf(std::span(&relocation, 1)));
  if (metadata.is_null()) return elf;

  const Buffer body = nlohmann::json::to_msgpack({{"amdhsa.kernels", nlohmann::json::array({metadata})}});
  const struct {
    Elf64_Nhdr header;
    std::array<char, 8> owner;
  } start{{7, static_cast<Elf64_Word>(body.size()), 32}, {"AMDGPU"}};
  Buffer note(sizeof start + (body.size() + 3) / 4 * 4);
  std::memcpy(note.data(), &start, sizeof start);
  std::ranges::copy(body, note.begin() + sizeof start);
  addSection(elf, {0, SHT_NOTE, 0, 0, 0, 0, 0, 0, 4, 0}, note);
  return elf;
}

TEST(CodeImage, AKernelHasItsMetadata) {
  const auto kernel = CodeImage::parse(codeWithKernel("k", metadataOf("k", "p4"))).symbols.at(0).metadata;
  ASSERT_NE(kernel, nullptr);
  EXPECT_EQ(std::tie(kernel->name, kernel->vgprs, kernel->sgprs, kernel->agprs), std::tuple("k", 17, 300, 0));
  ASSERT_EQ(kernel->arguments.size(), 3);
  const KernelArgument& second = kernel->arguments[1];
  EXPECT_EQ(std::tie(second.kind, second.offset, second.size), std::tuple("by_value", 8, 4));
  EXPECT_TRUE(kernel->arguments[2].isHidden());
}

TEST(CodeImage, DamagedMetadataIsLeftOut) {
  const std::map<std::string, nlohmann::json> damages{
      {".args", "text"}, {".vgpr_count", -1}, {".sgpr_count", Word{1} << 32}, {".kernarg_segment_size", 9}};
  for (const auto& [key, value] : damages) {
    nlohmann::json metadata = metadataOf("k", "p4");
    metadata[key] = value;
    EXPECT_EQ(CodeImage::parse(codeWithKernel("k", metadata)).symbols.at(0).metadata, nullptr) << key;
  }
}

trace::Machine oneGpuMachine() {
  return mock::buildMachine(mock::hostWith("MI210", 1).value_or(std::vector<mock::AgentSpec>{}));
}

class LoadedKernel : public ::testing::Test {
 protected:
  using Outcome = mock::PacketEffects::Outcome;

  static constexpr Word kBytes = 256;

  LoadedKernel() { std::iota(bytesAt(source_).begin(), bytesAt(source_).end(), 1); }

  static std::span<std::uint8_t> bytesAt(Word address, Word size = kBytes) {
    return {toPointer<std::uint8_t>(address), size};
  }

  Word allocate() {
    const Word pool = topology_.firstCpu().parts.at(Domain::Pool).front();
    return memory_.allocate(topology_.get(Domain::Pool, pool), kBytes).start;
  }

  const mock::Executable& load(Bytes elf) {
    const mock::Executable& executable = loader_.executables.add(std::make_unique<mock::Executable>());
    loader_.load(toWord(&executable), topology_.agents().back(), {nullptr, elf, ""});
    return executable;
  }

  // Without a signature, the kernel has no metadata.
  Outcome dispatch(const std::string& shortName, std::string_view signature,
                   const std::vector<Word>& arguments) {
    const std::string name = "__amd_rocclr_" + shortName;
    const mock::Executable& executable =
        load(codeWithKernel(name, signature.empty() ? nlohmann::json() : metadataOf(name, signature)));
    std::ranges::copy(arguments, toPointer<Word>(kernargs_));
    hsa_kernel_dispatch_packet_t packet{};
    packet.header = HSA_PACKET_TYPE_KERNEL_DISPATCH;
    packet.grid_size_x = 64;
    packet.kernel_object = loader_.symbols.get(executable.symbols.front()).address;
    packet.kernarg_address = toPointer<void>(kernargs_);
    return effects_.apply({std::bit_cast<std::array<Word, 8>>(packet)});
  }

  Outcome copy(Word to, Word from, Word size) { return dispatch("copyBuffer", "pp84484", {from, to, size}); }

  static auto faultsAt(Word address) { return ::testing::FieldsAre(Outcome::Fault, address); }

  mock::Topology topology_{oneGpuMachine()};
  mock::Memory memory_{topology_};
  mock::VirtualMemory virtualMemory_;
  mock::Loader loader_{topology_};
  mock::PacketEffects effects_{loader_, memory_, virtualMemory_};
  Word kernargs_ = allocate();
  Word source_ = allocate();
  Word target_ = allocate();
};

// The sanitizers watch this one.
TEST_F(LoadedKernel, CodeWithAnyByteChangedLoadsOrIsRefused) {
  const Buffer whole = codeWithKernel("k", metadataOf("k", "p4"));
  const mock::Executable& intact = load(whole);
  EXPECT_EQ(elementOf(bytesAt(loader_.symbols.get(intact.symbols[1]).address, 8), Type::U64),
            loader_.symbols.get(intact.symbols[0]).address);
  std::set<hsa_status_t> statuses;
  for (std::size_t at = 0; at < whole.size(); ++at) {
    for (const std::uint8_t flip : Buffer{0x01, 0xff}) {
      Buffer elf = whole;
      elf[at] ^= flip;
      try {
        load(elf);
      } catch (const mock::Refusal& refusal) {
        statuses.insert(refusal.status);
      }
      loader_.destroy(loader_.executables.handles().back());
    }
  }
  EXPECT_THAT(statuses, ::testing::IsSupersetOf(
                            {HSA_STATUS_ERROR_INVALID_CODE_OBJECT, HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS}));
}

// No HIP that the integration tests run has these two.
TEST_F(LoadedKernel, FillsAndCopiesAsRocm61Does) {
  dispatch("fillBufferAligned", "pppppp4884", {0, target_, 0, 0, 0, source_, 1, 1, target_ + 6, 256});
  dispatch("copyBuffer", "pp8884484", {source_, target_, 10, 7, 2, 2, 4, target_ + 7, 1024});
  EXPECT_THAT(std::vector(bytesAt(target_).begin(), bytesAt(target_).begin() + 10),
              ::testing::ElementsAre(0, 0, 1, 2, 1, 2, 0, 11, 12, 0));
}

// Nor these.
TEST_F(LoadedKernel, FillsCopiesAndCountsAsLaterHipsDo) {
  dispatch("fillBufferAligned", "pp44844", {target_, source_, 2, 1, target_ + 4, 256, 256});
  dispatch("copyBuffer", "pp844844", {source_ + 8, target_ + 5, 2});
  dispatch("streamOpsIncrement", "pp8", {target_ + 8, 0, 7});
  dispatch("streamOpsDecrement", "pp8", {target_ + 8, 0, 2});
  EXPECT_THAT(std::vector(bytesAt(target_).begin(), bytesAt(target_).begin() + 13),
              ::testing::ElementsAre(1, 2, 1, 2, 0, 9, 10, 0, 5, 0, 0, 0, 0));
  // 3 bytes and a word, 2 tiles, and a word and 1 byte.
  dispatch("fillBufferUnAligned", "ppq88888pppp8",
           {target_ + 21, source_ + 98, 0, 0, 2, 1, 256, 1, 0, 0, 0, 0, 0, 0x0001'0001'0001'0003});
  EXPECT_EQ(std::ranges::count(bytesAt(target_ + 21, 52), 99), 52);
  EXPECT_EQ(std::ranges::count(bytesAt(target_), 99), 52);
}

TEST_F(LoadedKernel, AnAlignedCopyCountsInElements) {
  dispatch("copyBufferAligned", "pp8884", {source_, target_, 2, 1, 3, 16});
  EXPECT_TRUE(std::ranges::equal(bytesAt(target_ + 16, 48), bytesAt(source_ + 32, 48)));
  EXPECT_EQ(std::ranges::count(bytesAt(target_), 0), kBytes - 48);
}

TEST(ReachableMemory, WithSvmIsWhateverTheProcessMayUseThatWay) {
  using Use = mock::ReachableMemory::Use;
  trace::Machine machine = oneGpuMachine();
  trace::setAttribute(machine.entities.front(), HSA_AMD_SYSTEM_INFO_SVM_SUPPORTED, Buffer{1});
  const mock::Topology topology(machine);
  mock::Memory memory(topology);
  const mock::VirtualMemory virtualMemory{};
  const mock::Loader loader(topology);
  mock::ReachableMemory reachable(loader, memory, virtualMemory);

  const Buffer heap(100);
  const Word constant = toWord("in a read-only segment");
  EXPECT_EQ(reachable.toHost(toWord(heap.data()), heap.size(), Use::Write), toWord(heap.data()));
  EXPECT_EQ(reachable.toHost(constant, 4, Use::Read), constant);
  EXPECT_THROW(reachable.toHost(constant, 4, Use::Write), mock::Unreachable);
  EXPECT_THROW(reachable.toHost(64, 4, Use::Read), mock::Unreachable);
  EXPECT_THROW(reachable.toHost(toWord(heap.data()), Word{1} << 47, Use::Read), mock::Unreachable);
}

TEST_F(LoadedKernel, ARangeOutOfReachFaultsAndWritesNothing) {
  Word onStack = 0;
  EXPECT_THAT(copy(target_ + 1, source_, kBytes), faultsAt(target_ + kBytes));
  EXPECT_THAT(copy(target_, source_ + 1, ~Word{0}), faultsAt(source_ + kBytes));
  EXPECT_THAT(copy(toWord(&onStack), source_, 8), faultsAt(toWord(&onStack)));
  EXPECT_THAT(dispatch("fillBufferAligned", "pp4484", {target_, 0, 1, 1, target_ + 8}), faultsAt(0));
  EXPECT_THAT(dispatch("streamOpsWrite", "pp8", {0, target_ + 4, 1}), faultsAt(target_ + 4));
  const auto freed = memory_.free(kernargs_);
  EXPECT_THAT(copy(target_, source_, 8), faultsAt(kernargs_));
  EXPECT_EQ(std::ranges::count(bytesAt(target_), 0), kBytes);
}

TEST_F(LoadedKernel, ReachesLockedMemoryWhileItIsLocked) {
  std::array<std::uint8_t, 3> host{};
  const Word onGpu = memory_.lock(toWord(host.data()), host.size(), nullptr, {});
  EXPECT_EQ(copy(onGpu + 1, source_, 2).kind, Outcome::Done);
  EXPECT_THAT(host, ::testing::ElementsAre(0, 1, 2));
  memory_.unlock(toWord(host.data()));
  EXPECT_THAT(copy(onGpu, source_, 1), faultsAt(onGpu));
}

TEST_F(LoadedKernel, ReachesVirtualMemory) {
  Buffer page(mock::kPageBytes);
  const Word start = toWord(page.data());
  virtualMemory_.mapped[start] = {.size = page.size()};
  EXPECT_EQ(copy(start, source_ + 8, 1).kind, Outcome::Done);
  EXPECT_EQ(bytesAt(start)[0], 9);
  EXPECT_EQ(copy(start + mock::kPageBytes - 1, source_, 2).kind, Outcome::Fault);
}

TEST_F(LoadedKernel, AWaitSaysWhatItWaitsOn) {
  EXPECT_THAT(dispatch("streamOpsWait", "pp888", {target_, 0, 1, 1, 0xff}),
              ::testing::FieldsAre(Outcome::Waiting, target_));
  EXPECT_EQ(dispatch("streamOpsWait", "pp888", {source_, 0, 1, 1, 0xff}).kind, Outcome::Done);
}

TEST_F(LoadedKernel, AnUnknownVariantIsNamedOnceAndAStandInDoesNothing) {
  ::testing::internal::CaptureStderr();
  for (const char* signature : {"pp8", "", "pp8"})
    EXPECT_EQ(dispatch("copyBuffer", signature, {source_, target_, 8}).kind, Outcome::Done);
  EXPECT_EQ(::testing::internal::GetCapturedStderr(),
            "hsareplay: the mock runtime does not understand HIP's kernel __amd_rocclr_copyBuffer, so it has "
            "no effect\n");
  EXPECT_EQ(std::ranges::count(bytesAt(target_), 0), kBytes);
}

}  // namespace
}  // namespace hsareplay::replay
