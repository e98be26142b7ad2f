// What an RGP capture needs of AMD's Platform Abstraction Library. Each function stands for one of PAL's, of
// its GpaSession's, or of the developer driver's servers.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "os/types.h"

namespace hsareplay::pal {

enum class Result : std::uint8_t { Success, NotReady, Failed };

struct CounterId {
  static constexpr std::uint32_t kAllInstances = ~0U;

  std::uint32_t block = 0;
  std::uint32_t instance = kAllInstances;
  std::uint32_t event = 0;

  bool operator==(const CounterId&) const = default;
};

// A capture's parameters, as the profiler requests them. A limit of 0 stands for the default.
struct TraceParameters {
  Word preparation = 0;  // Dispatches that pass first.
  Word dispatches = 0;
  std::uint32_t megabytesPerEngine = 0;
  std::uint32_t engineMask = 0;  // The shader engines that are traced in detail.
  bool wantsInstructions = false;
  std::vector<CounterId> counters{};
  std::uint32_t counterInterval = 4096;  // In cycles.
  std::uint32_t counterMegabytes = 0;
};

struct SampleConfig {
  Word firstDispatch = 0;
  Word bytesPerEngine = 0;
  std::uint32_t engineMask = 0;
  bool wantsInstructions = false;
  std::vector<CounterId> counters{};  // Single instances.
  std::uint32_t counterInterval = 0;
  Word counterBytes = 0;
};

struct CodeObject {
  std::shared_ptr<const Buffer> image;
  Word base = 0;
  Word hash = 0;
};

// A compute queue, and the command buffer that it is filling.
class Queue {
 public:
  virtual std::uint32_t commandBuffer() = 0;
  virtual void insertMarker(std::span<const std::uint32_t> words) = 0;
  virtual void dispatch(Word waves) = 0;
  virtual void barrier() = 0;
  // Starts the next command buffer, whatever the result. Fences count from 1.
  virtual Result submit(Word& fence) = 0;
  virtual Result fenceStatus(Word fence) = 0;

 protected:
  ~Queue() = default;
};

// PAL's GpaSession. The functions that take a queue add to that queue's command buffer.
class Session {
 public:
  virtual Result initialize() = 0;
  virtual Result registerQueue(Queue& queue, Word id) = 0;
  virtual void unregisterQueue(Queue& queue) = 0;
  virtual Result registerCode(const CodeObject& code) = 0;
  virtual Result countInstances(std::uint32_t block, std::uint32_t& count) = 0;

  virtual Result begin() = 0;
  virtual Result sampleClocks() = 0;
  // If it fails, the command buffer is as it was.
  virtual Result timedSubmit(Queue& queue, Word command) = 0;
  virtual Result beginSample(Queue& queue, const SampleConfig& config) = 0;
  virtual Result endSample(Queue& queue) = 0;
  virtual Result end(Queue& queue) = 0;
  virtual Result results(Buffer& file) = 0;
  // From any state to that before begin().
  virtual void reset() = 0;

 protected:
  ~Session() = default;
};

// The driver's end of its connection to the tool.
class Server {
 public:
  virtual void disableTraces(const std::string& reason) = 0;
  virtual void waitWhilePaused() = 0;
  virtual bool hasRequest() = 0;
  virtual Result parameters(TraceParameters& parameters) = 0;
  virtual Result beginTrace() = 0;
  virtual bool wantsAbort() = 0;
  virtual Result write(Bytes file) = 0;
  virtual Result endTrace() = 0;
  // Also takes back a request that has not begun.
  virtual void abortTrace(const std::string& reason) = 0;

 protected:
  ~Server() = default;
};

class Clock {
 public:
  virtual Nanoseconds now() = 0;
  virtual void sleep(Nanoseconds time) = 0;

 protected:
  ~Clock() = default;
};

}  // namespace hsareplay::pal
