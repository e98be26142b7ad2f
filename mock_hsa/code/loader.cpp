#include "mock_hsa/code/loader.h"

#include <algorithm>

#include "os/address_ranges.h"

namespace hsareplay::mock {
namespace {

bool canLoad(const RocrVersion& rocr, const CodeImage& image) {
  return image.version <= rocr.lastCodeObjectVersion &&
         (rocr.appliesAbs32Relocations ||
          std::ranges::count(image.relocations, CodeRelocation::Kind::Absolute32, &CodeRelocation::kind) ==
              0);
}

void checkTarget(const Topology& topology, const CodeImage& image, Word agent) {
  if (agent == 0 || image.version == 2) return;
  const Part& part = topology.agent(agent);
  const auto isas = part.parts.find(Domain::Isa);
  require(isas != part.parts.end() && !isas->second.empty(), HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS);
  const std::optional<Target> machine =
      Target::parse(topology.get(Domain::Isa, isas->second.front()).text(Domain::Isa, HSA_ISA_INFO_NAME));
  // Any code may be loaded on a GPU that the table of processors lacks.
  if (!machine) return;
  if (!image.target) throw Refusal{HSA_STATUS_ERROR_INVALID_CODE_OBJECT};
  require(image.target->runsOn(*machine), HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS);
}

void relocate(const Loader& loader, const LoadedCode& code, const CodeRelocation& relocation) {
  Word address = relocation.addend;
  if (relocation.external) {
    // As in ROCr, only the agent's symbols count, and an addend hides that there is none.
    const auto& defined = loader.executables.get(code.executable).byAgentAndName;
    const auto found = defined.find({code.agent, *relocation.external});
    if (code.agent != 0 && found != defined.end()) address += loader.symbols.get(found->second).address;
    require(address != 0, HSA_STATUS_ERROR_VARIABLE_UNDEFINED);
  } else {
    address += code.base();
  }
  if (relocation.kind == CodeRelocation::Kind::High32) address >>= 32;
  std::memcpy(code.memory->start() + relocation.offset, &address, relocation.bytes());
}

}  // namespace

Word Loader::load(Word executable, Word agent, const CodeSource& source) {
  Executable& target = executables.get(executable);
  require(!target.frozen, HSA_STATUS_ERROR_FROZEN_EXECUTABLE);
  const CodeImage image = CodeImage::parse(source.bytes);
  require(canLoad(topology_.rocr(), image), HSA_STATUS_ERROR_INVALID_CODE_OBJECT);
  checkTarget(topology_, image, agent);

  auto memory = std::make_shared<Mapping>(Mapping::lazy(image.loadSize));
  require(static_cast<bool>(*memory), HSA_STATUS_ERROR_OUT_OF_RESOURCES);
  for (const CodeImage::Segment& segment : image.segments)
    std::ranges::copy(segment.contents, memory->start() + segment.offset);
  const LoadedCode& code = loaded.add(std::make_unique<LoadedCode>(LoadedCode{
      executable, agent, source, std::move(memory), image.loadSize, image.firstAddress, image.fileSize}));
  byBase_[code.base()] = &code;
  target.loaded.push_back(toWord(&code));

  for (const CodeSymbol& symbol : image.symbols) {
    if (symbol.local) continue;
    if (symbol.declaration) {
      require(target.byAgentAndName.contains({agent, symbol.name}) ||
                  target.byAgentAndName.contains({0, symbol.name}),
              HSA_STATUS_ERROR_VARIABLE_UNDEFINED);
    } else {
      define(executable, {symbol, agent, code.base() + symbol.offset});
    }
  }
  for (const CodeRelocation& relocation : image.relocations) relocate(*this, code, relocation);
  return toWord(&code);
}

void Loader::define(Word executable, Symbol symbol) {
  Executable& target = executables.get(executable);
  require(!target.frozen, HSA_STATUS_ERROR_FROZEN_EXECUTABLE);
  const auto [entry, isNew] = target.byAgentAndName.try_emplace({symbol.agent, symbol.code.name});
  require(isNew, HSA_STATUS_ERROR_VARIABLE_ALREADY_DEFINED);
  const Symbol& added = symbols.add(std::make_unique<Symbol>(std::move(symbol)));
  if (added.code.kernel) kernels_[added.address] = &added;
  entry->second = toWord(&added);
  target.symbols.push_back(entry->second);
  target.listsByAgent.clear();
}

SymbolList Loader::symbolsOf(Word executable, std::optional<Word> agent) {
  Executable& target = executables.get(executable);
  SymbolList& list = target.listsByAgent[agent];
  if (list) return list;
  std::vector<Word> ordered = target.symbols;
  const auto others = std::ranges::stable_partition(
      ordered, [&](Word symbol) { return symbols.get(symbol).agent == agent.value_or(0); });
  if (agent) ordered.erase(others.begin(), others.end());
  return list = std::make_shared<const std::vector<Word>>(std::move(ordered));
}

void Loader::destroy(Word executable) {
  const Executable& target = executables.get(executable);
  for (const Word handle : target.symbols) {
    if (const Symbol& symbol = symbols.get(handle); symbol.code.kernel) kernels_.erase(symbol.address);
    symbols.erase(handle);
  }
  for (const Word code : target.loaded) {
    byBase_.erase(loaded.get(code).base());
    loaded.erase(code);
  }
  executables.erase(executable);
}

const Symbol* Loader::kernelOf(const AqlPacket& packet) const {
  const auto found =
      packet.isDispatch() ? kernels_.find(packet.words[AqlPacket::kKernelObject]) : kernels_.end();
  return found != kernels_.end() ? found->second : nullptr;
}

const LoadedCode* Loader::codeAt(Word address) const {
  const auto found = entryAtOrBelow(byBase_, address);
  return found != byBase_.end() && address - found->first < found->second->size ? found->second : nullptr;
}

}  // namespace hsareplay::mock
