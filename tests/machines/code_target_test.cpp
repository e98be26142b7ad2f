// Code for generic targets, and for the newest GPUs.
#include <elf.h>

#include <cstring>

#include "replay/real/real_machine.h"
#include "rocm/code/target.h"
#include "tests/machines/machine_fixture.h"

namespace hsareplay::test {
namespace {

constexpr std::uint8_t kCodeObjectVersion6 = 4;
constexpr std::uint32_t kFirstGenericVersion = 1 << 24;

class CodeTargets : public MachineFixture {
 protected:
  // Launches a kernel from code with those ELF flags. The mock runs no instruction, so only the header
  // matters.
  Strings launchFor(std::uint32_t flags) const {
    std::string code = readFile(client("kernel.hsaco"));
    code[EI_ABIVERSION] = kCodeObjectVersion6;
    std::memcpy(&code[offsetof(Elf64_Ehdr, e_flags)], &flags, sizeof flags);
    writeFile(folder_ / "code", code);
    writeFile(folder_ / "launches", "1 1 1 1 1 1 0 store_one\n");
    return {client("hsa_launches"), folder_ / "code", folder_ / "launches"};
  }

  std::string machineWith(const std::string& target) const {
    const std::string path = folder_ / target;
    writeFile(path,
              "Agent 1\nName: host\nDevice Type: CPU\nAgent 2\nName: " + target +
                  "\nCompute Unit: 8\nWavefront Size: 32\nPool 1\nSegment: GLOBAL; FLAGS: COARSE GRAINED\n"
                  "Size: 1048576 KB\nISA 1\nName: amdgcn-amd-amdhsa--" +
                  target + '\n');
    return path;
  }
};

TEST_F(CodeTargets, EachLoadsOnItsOwnGpusOnlyAndReplays) {
  struct Case {
    std::uint32_t flags;
    std::string fitting;
    std::string other;
  };
  constexpr std::uint32_t kAnyXnack = 1 << 8;
  constexpr std::uint32_t kAnySramecc = 1 << 10;
  for (const Case& code : {Case{kFirstGenericVersion | kAnyXnack | 0x51, "MI50", "MI100"},
                           {kFirstGenericVersion | kAnyXnack | kAnySramecc | 0x5f, "MI350X", "MI250X"},
                           {kFirstGenericVersion | kAnyXnack | 0x52, machineWith("gfx1010"), "RX6800"},
                           {kFirstGenericVersion | 0x53, "RX6800", machineWith("gfx1010")},
                           {kFirstGenericVersion | 0x54, machineWith("gfx1153"), "RX9070XT"},
                           {kFirstGenericVersion | 0x59, "RX9070XT", machineWith("gfx1250")},
                           {kFirstGenericVersion | 0x5b, machineWith("gfx1250"), "RX9070XT"},
                           {0x58, machineWith("gfx1153"), "StrixHalo"},
                           {0x49, machineWith("gfx1250"), "RX9070XT"}}) {
    SCOPED_TRACE(code.fitting);
    const Strings launch = launchFor(code.flags);
    recordOnMachine({"--device", code.fitting, "--abi", "7.0"}, launch);
    const nlohmann::json report = replayOf(traces_);
    EXPECT_EQ(report["verdict"], "ok");
    EXPECT_EQ(report["dispatches"], 1);
    EXPECT_THAT(runFreely({"--device", code.other, "--abi", "7.0"}, launch).err,
                ::testing::HasSubstr("hsa_executable_load_agent_code_object"));
  }
}

TEST_F(CodeTargets, GenericCodeReplaysOnARealRocrThatKnowsNone) {
  recordOnMachine({"--device", "RX9070XT", "--abi", "7.0"}, launchFor(kFirstGenericVersion | 0x59));
  const Result result = run(onRocr(hsareplay({"replay", traces_, "--backend", "rocr"})));
  EXPECT_EQ(result.status, 0) << result;
}

// As much of a runtime with one gfx1100 as RealMachine asks.
ApiEntries oneGfx1100() {
  using Visitor = Word (*)(Word, void*);
  ApiEntries api;
  api[FunctionId::hsa_iterate_agents] = toEntry(+[](Visitor visit, void* data) { return visit(1, data); });
  api[FunctionId::hsa_agent_iterate_isas] =
      toEntry(+[](Word, Visitor visit, void* data) { return visit(2, data); });
  api[FunctionId::hsa_agent_get_info] =
      toEntry(+[](Word, Word, std::uint32_t* kind) { return *kind = 1, Word{0}; });
  api[FunctionId::hsa_isa_get_info_alt] = toEntry(+[](Word, Word, char* name) {
    std::ranges::copy("amdgcn-amd-amdhsa--gfx1100", name);
    return Word{0};
  });
  return api;
}

TEST_F(CodeTargets, AStandInOfVersion6KeepsItsDescriptorsOnAGpuThatRunsItsCode) {
  constexpr Word kGpu = 7;
  const Buffer registerSettings{0xde, 0xc0, 0xad, 0x0b};
  const ApiEntries api = oneGfx1100();
  for (const auto& [flags, isKept] :
       {std::pair{0x41U, true}, {kFirstGenericVersion | 0x54, true}, {0x4e, false}}) {
    replay::Survey survey;
    fb::EntityT& gpu = survey.summary.machine.entities.emplace_back();
    gpu.domain = static_cast<std::uint8_t>(Domain::Agent);
    gpu.handle = kGpu;
    setAttribute(gpu, 17, Buffer{1, 0, 0, 0});
    fb::CodeObjectT& code = survey.code[EventId{1}];
    code.agent = kGpu;
    code.elf_flags = flags;
    code.elf_abi_version = kCodeObjectVersion6;
    fb::SymbolT& kernel = *code.symbols.emplace_back(std::make_unique<fb::SymbolT>());
    kernel.name = "k.kd";
    kernel.kernel = true;
    kernel.descriptor.resize(64);
    std::ranges::copy(registerSettings, kernel.descriptor.begin() + 48);

    replay::RealMachine machine(api, survey);
    machine.partFor(gpu, 0);
    const Buffer standIn = machine.codeFor(EventId{1});
    Elf64_Ehdr header{};
    std::memcpy(&header, standIn.data(), sizeof header);
    EXPECT_EQ(header.e_flags, rocm::Target{"gfx1100"}.elfFlags());
    EXPECT_LT(header.e_ident[EI_ABIVERSION], kCodeObjectVersion6);
    EXPECT_EQ(!std::ranges::search(standIn, registerSettings).empty(), isKept) << flags;
  }
}

}  // namespace
}  // namespace hsareplay::test
