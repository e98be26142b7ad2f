#include "capture/tap/process_header.h"

#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <chrono>
#include <climits>

#include "capture/handshake.h"
#include "trace/format/contents.h"

namespace hsareplay::capture {
namespace {

// Switches and device lists only: nothing that could hold a path or a secret.
constexpr const char* kAllowedVariables[] = {"AMD_DIRECT_DISPATCH",
                                             "AMD_SERIALIZE_COPY",
                                             "AMD_SERIALIZE_KERNEL",
                                             "CUDA_VISIBLE_DEVICES",
                                             "GPU_MAX_HW_QUEUES",
                                             "GPU_STREAMOPS_CP_WAIT",
                                             "HIP_FORCE_DEV_KERNARG",
                                             "HIP_LAUNCH_BLOCKING",
                                             "HIP_VISIBLE_DEVICES",
                                             "HSA_CU_MASK",
                                             "HSA_ENABLE_INTERRUPT",
                                             "HSA_ENABLE_SDMA",
                                             "HSA_FORCE_FINE_GRAIN_PCIE",
                                             "HSA_OVERRIDE_GFX_VERSION",
                                             "HSA_XNACK",
                                             "ROCR_VISIBLE_DEVICES"};

int rankOfProcess() {
  for (const char* name : {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"}) {
    const char* value = std::getenv(name);
    int rank = -1;
    if (value != nullptr) std::from_chars(value, value + std::strlen(value), rank);
    if (rank >= 0) return rank;
  }
  return -1;
}

void addTable(fb::HeaderT& header, const RootTable& root, Table table, const char* name) {
  const TableVersion* version = root.find(table);
  if (version == nullptr) return;
  fb::ApiTableT& entry = *header.tables.emplace_back(std::make_unique<fb::ApiTableT>());
  entry.name = name;
  entry.major = version->major;
  entry.step = version->step;
  entry.slots = static_cast<std::uint32_t>(version->slotCount());
  entry.unknown_slots = static_cast<std::uint32_t>(unknownSlots(table, version->slotCount()));
}

}  // namespace

fb::PacketMode requestedPacketMode() {
  const char* mode = std::getenv(kPacketsVariable);
  return mode != nullptr && std::string_view(mode) == "copy" ? fb::PacketMode::Copy : fb::PacketMode::Exact;
}

fb::Contents requestedContents() {
  const char* names = std::getenv(kContentsVariable);
  return trace::parseContents(names != nullptr ? names : "");
}

fb::HeaderT describeProcess(const RootTable& table, const std::string& runtime) {
  fb::HeaderT header;
  header.producer = "hsareplay " HSAREPLAY_VERSION;
  header.program = program_invocation_short_name;
  std::array<char, HOST_NAME_MAX + 1> host{};
  ::gethostname(host.data(), host.size() - 1);
  header.host = host.data();
  header.pid = static_cast<std::uint32_t>(::getpid());
  header.parent_pid = static_cast<std::uint32_t>(::getppid());
  header.rank = rankOfProcess();
  header.start_unix_ns = static_cast<std::uint64_t>(
      std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count());
  header.runtime = runtime;
  header.contents = requestedContents();
  header.packet_mode = requestedPacketMode();
  addTable(header, table, Table::Core, "core");
  addTable(header, table, Table::Amd, "amd_ext");
  addTable(header, table, Table::Image, "image_ext");
  for (const char* name : kAllowedVariables) {
    const char* value = std::getenv(name);
    if (value == nullptr) continue;
    fb::VariableT& variable = *header.environment.emplace_back(std::make_unique<fb::VariableT>());
    variable.name = name;
    variable.value = std::string_view(value).substr(0, 1024);
  }
  return header;
}

}  // namespace hsareplay::capture
