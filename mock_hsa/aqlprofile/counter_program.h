// What both interfaces of the mock's aqlprofile do: turn events into commands and packets for the mock's
// device, and go through the samples that the device wrote. The HSA extension is in
// mock_hsa/api/aqlprofile.cpp, and the library that rocprofiler-sdk links is in this folder.
#pragma once

#include <functional>

#include "mock_hsa/device/counter_packets.h"
#include "rocm/aqlprofile.h"
#include "rocm/gpu/counter_blocks.h"

namespace hsareplay::mock {

using Pm4Packet = hsa_ext_amd_aql_pm4_packet_t;

class ProfiledGpu {
 public:
  // AMD's two interfaces give some blocks different numbers of instances.
  enum class Interface : std::uint8_t { Extension, Library };

  ProfiledGpu(const GpuShape& shape, Interface interface)
      : shape_(shape), interface_(interface), blocks_(counterBlocksOf(shape.processor)) {}

  const Processor& processor() const { return shape_.processor; }

  // These three throw Error if the mock knows no counters of the agent. The first gives null for an event
  // that is not valid, and the others throw for that too.
  const CounterBlock* findBlock(const aqlprofile::Event& event) const;
  const CounterBlock& blockOf(const aqlprofile::Event& event) const;
  void describeBlock(hsa_ven_amd_aqlprofile_id_query_t& query) const;

  SampleLayout layoutOf(const CounterBlock& block) const;

 private:
  void requireCounters() const;

  GpuShape shape_;
  Interface interface_;
  std::vector<const CounterBlock*> blocks_;
};

class CounterProgram {
 public:
  using Select = CounterCommands::Select;

  // `rocmFolder` is the client's installation, if that is known, whose definitions name the events that the
  // mock does not know. Throws Error for an event that is not valid, and if a block cannot count all its
  // events.
  CounterProgram(const ProfiledGpu& gpu, std::span<const aqlprofile::Event> events,
                 const std::string& rocmFolder = {});

  std::span<const Select> selects() const { return selects_; }
  static std::uint32_t commandBytesFor(std::size_t events);
  std::uint32_t outputBytes() const;
  // The contents of the command buffer.
  Buffer commandsFor(const void* output) const;

 private:
  std::vector<Select> selects_;
};

struct ReadSample {
  std::size_t event;
  std::uint32_t xcc;
  std::uint32_t inInstance;  // Which of the instance's samples in that XCC.
  Word value;
};

// Goes through one XCC after another, as AMD's library does, until `visit` gives HSA_STATUS_INFO_BREAK or an
// error. Returns the error.
hsa_status_t forEachSample(std::span<const CounterCommands::Select> selects, const void* output,
                           const std::function<hsa_status_t(const ReadSample&)>& visit);

// The header and the completion signal are the caller's.
void fillCounterPacket(Pm4Packet& packet, CounterPacket::Operation operation, const void* commands);

// Answers HSA_VEN_AMD_AQLPROFILE_INFO_ENABLE_CMD and _DISABLE_CMD: with the buffer's size if `packet` is
// null. The mock's queues are always counted, so the packet does nothing.
void answerQueueSwitch(hsa_ven_amd_aqlprofile_profile_t& profile, void* packet);

// Throws Error.
void requireForProfile(bool condition, const char* otherwise);
// Prints the message too, because clients seldom do.
[[noreturn]] void refuseProfileFeature(const char* feature);

// The reason for the calling thread's last failure, like errno.
const char* profileError();
void setProfileError(std::string_view reason);

// Gives the status of `work`, which may return one or throw.
template <class Work>
hsa_status_t statusOfProfileCall(const Work& work) {
  try {
    if constexpr (std::is_void_v<decltype(work())>) {
      work();
      return HSA_STATUS_SUCCESS;
    } else {
      return work();
    }
  } catch (const std::exception& error) {
    setProfileError(error.what());
    return HSA_STATUS_ERROR;
  }
}

}  // namespace hsareplay::mock
