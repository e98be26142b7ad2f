#include "mock_hsa/machine/rocminfo.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <map>

#include "os/error.h"
#include "os/text/user_text.h"

namespace hsareplay::mock {
namespace {

// The largest nodes have 64 GPU partitions and some tens of CPU agents.
constexpr std::size_t kMostAgents = 128;
constexpr std::size_t kMostPools = 16;

// Without colour codes, and with plain spaces where mail programs put non-breaking ones.
std::string plainLine(std::string_view line) {
  std::string plain;
  while (!line.empty()) {
    if (line.starts_with("\x1b[")) {
      line.remove_prefix(std::min(line.find('m'), line.size() - 1) + 1);
    } else if (line.starts_with("\xc2\xa0") || line.starts_with("\xef\xbb\xbf")) {
      line.remove_prefix(line[0] == '\xc2' ? 2 : 3);
      plain += ' ';
    } else {
      plain += line.front();
      line.remove_prefix(1);
    }
  }
  return std::string(trimmed(plain.erase(0, plain.find_first_not_of(" \t>"))));
}

// "Agent 2", and not "Agent 2 is the one that hangs".
bool isHeading(std::string_view line, std::string_view word) {
  if (!line.starts_with(word)) return false;
  const std::string_view number = trimmed(line.substr(word.size()));
  return !number.empty() && number.find_first_not_of("0123456789") == std::string_view::npos;
}

class RocminfoParser {
 public:
  explicit RocminfoParser(const std::string& fileName) : fileName_(fileName) {}

  void take(std::string_view line) {
    ++lineNumber_;
    if (isHeading(line, "Agent")) {
      if (trimmed(line.substr(5)) == "1" && !agents_.empty())
        fail("a second rocminfo output starts here; keep one");
      finishAgent();
      if (agents_.size() == kMostAgents) fail("there are too many agents");
      agents_.emplace_back();
      agentLine_ = lineNumber_;
      section_ = Section::Agent;
    } else if (line.find("*** Done ***") != std::string_view::npos) {
      section_ = Section::Outside;
    } else if (section_ == Section::Outside) {
      return;
    } else if (isHeading(line, "Pool")) {
      if (agents_.back().pools.size() == kMostPools) fail("there are too many pools");
      agents_.back().pools.emplace_back();
      section_ = Section::Pool;
    } else if (isHeading(line, "ISA")) {
      section_ = Section::Isa;
    } else if (const std::size_t colon = line.find(':'); colon != std::string_view::npos) {
      takeField(trimmed(line.substr(0, colon)), trimmed(line.substr(colon + 1)));
    }
  }

  std::vector<AgentSpec> finish() && {
    if (agents_.empty())
      throw Error(fileName_ + " is neither a trace nor rocminfo's output: it has no line \"Agent 1\"");
    finishAgent();
    return std::move(agents_);
  }

 private:
  enum class Section : std::uint8_t { Outside, Agent, Pool, Isa };

  [[noreturn]] void fail(std::string_view cause) const {
    throw Error(fmt::format("{}:{}: {}", fileName_, lineNumber_, cause));
  }

  // "104", or "65536(0x10000) KB".
  Word numberIn(std::string_view key, std::string_view value) const {
    Word number = 0;
    const auto [end, error] = std::from_chars(value.data(), value.data() + value.size(), number);
    const std::string_view rest = trimmed(value.substr(static_cast<std::size_t>(end - value.data())));
    if (error != std::errc{} || number >> 48 != 0 ||
        (!rest.empty() && !rest.starts_with('(') && rest != "KB"))
      fail(fmt::format("\"{}\" should be a whole number, but is \"{}\"", key, value));
    return number;
  }

  DeviceKind kindNamed(std::string_view name) const {
    if (name == "CPU") return DeviceKind::Cpu;
    if (name == "GPU") return DeviceKind::Gpu;
    // rocminfo says DSP for any other kind, and ROCr has no other kind than the NPU, or AI Engine.
    if (name != "DSP" && name != "AIE" && name != "NPU")
      fail(fmt::format("the mock cannot be a {}; remove that agent", name));
    return DeviceKind::Npu;
  }

  void takeField(std::string_view key, std::string_view value) {
    AgentSpec& agent = agents_.back();
    if (section_ == Section::Agent) return takeAgentField(agent, key, value);
    if (section_ == Section::Isa) {
      // Newer versions list a generic ISA after the real one.
      if (key == "Name" && agent.isa.empty()) agent.isa = value;
      return;
    }
    PoolSpec& pool = agent.pools.back();
    if (key == "Size") pool.kibibytes = numberIn(key, value);
    if (key != "Segment") return;
    const auto has = [&](std::string_view word) { return value.find(word) != std::string_view::npos; };
    pool.isGroup = has("GROUP");
    // A rocminfo that is older than its runtime has no word for the extended kind.
    const bool plainFine = has("FINE GRAINED") && !has("EXTENDED");
    pool.flags = has("COARSE") ? PoolSpec::kCoarse : plainFine ? PoolSpec::kFine : PoolSpec::kExtendedFine;
    if (has("KERNARG"))
      pool.flags = PoolSpec::kKernarg | (has("COARSE") ? PoolSpec::kCoarse : PoolSpec::kFine);
  }

  void takeAgentField(AgentSpec& agent, std::string_view key, std::string_view value) const {
    static const std::map<std::string_view, Word AgentSpec::*> kNumbers{
        {"Chip ID", &AgentSpec::chipId},
        {"ASIC Revision", &AgentSpec::asicRevision},
        {"Compute Unit", &AgentSpec::computeUnits},
        {"SIMDs per CU", &AgentSpec::simdsPerUnit},
        {"Max Waves Per CU", &AgentSpec::wavesPerUnit},
        {"Waves Per CU", &AgentSpec::wavesPerUnit},
        {"Wavefront Size", &AgentSpec::wavefrontSize},
        {"Shader Engines", &AgentSpec::shaderEngines},
        {"Shader Arrs. per Eng.", &AgentSpec::arraysPerEngine},
        {"Max Clock Freq. (MHz)", &AgentSpec::megahertz},
        {"Max Clock Frequency (MHz)", &AgentSpec::megahertz},
        {"Cacheline Size", &AgentSpec::cacheLineBytes}};
    if (const auto field = kNumbers.find(key); field != kNumbers.end())
      agent.*(field->second) = numberIn(key, value);
    if (key == "Name") agent.name = value;
    if (key == "Marketing Name") agent.productName = value;
    if (key == "Uuid") agent.uuid = value;
    if (key == "Device Type") agent.kind = kindNamed(value);
    if (key == "Memory Properties") agent.isApu = value.find("APU") != std::string_view::npos;
    if (key == "Coherent Host Access") agent.isCoherentWithHost = value == "TRUE";
    if (key.size() == 2 && key[0] == 'L' && key[1] >= '1' && key[1] <= '4')
      agent.cacheKibibytes.at(static_cast<std::size_t>(key[1] - '1')) = numberIn(key, value);
  }

  void finishAgent() const {
    if (agents_.empty()) return;
    const AgentSpec& agent = agents_.back();
    const auto need = [&](bool present, std::string_view what) {
      if (!present)
        throw Error(
            fmt::format("{}:{}: this agent has no {}; was the text cut short?", fileName_, agentLine_, what));
    };
    need(!agent.name.empty(), "name");
    if (!agent.isGpu()) return;
    need(agent.computeUnits > 0, "\"Compute Unit\"");
    need(agent.wavefrontSize > 0, "\"Wavefront Size\"");
    need(!agent.pools.empty(), "pools");
    need(!agent.isa.empty(), "ISA");
  }

  const std::string& fileName_;
  std::vector<AgentSpec> agents_;
  Section section_ = Section::Outside;
  std::size_t lineNumber_ = 0;
  std::size_t agentLine_ = 0;
};

}  // namespace

std::vector<AgentSpec> parseRocminfo(std::string_view text, const std::string& fileName) {
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff"))
    throw Error(fileName + " is in UTF-16; save it as UTF-8");
  RocminfoParser parser(fileName);
  for (const ListLine& line : linesOf(text)) parser.take(plainLine(line.text));
  return std::move(parser).finish();
}

const RocrVersion& rocrOfRocminfo(std::string_view text) {
  constexpr std::string_view kLabel = "Runtime Ext Version:";
  std::uint16_t minor = 0;
  for (const ListLine& line : linesOf(text)) {
    const std::string plain = plainLine(line.text);
    if (const std::size_t dot = plain.find('.'); plain.starts_with(kLabel) && dot != std::string::npos)
      std::from_chars(plain.data() + dot + 1, plain.data() + plain.size(), minor);
  }
  return rocrWithAmdExtension(std::max(minor, kDefaultRocr.amdExtension));
}

}  // namespace hsareplay::mock
