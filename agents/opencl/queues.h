// The program's command queues and their devices. Every queue is made with profiling on, as it cannot be
// turned on later; a program that did not ask for it gets the answers that it would have got without.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "agents/opencl/call.h"
#include "agents/opencl/runtime.h"

namespace hsareplay::agents::opencl {

struct Device {
  Word number = 0;
  std::string name;
};

// Queues, contexts and devices are numbered from 0, in the order in which the agent meets them.
struct Queue {
  Word number = 0;
  Word handle = 0;
  Word contextNumber = 0;
  Word context = 0;
  Device device;
  bool isInOrder = true;
};

// Has its own lock.
class Queues {
 public:
  // `announce` gets the lines that describe each new device in .atp.
  Queues(const Runtime& runtime, std::function<void(const std::string&)> announce)
      : runtime_(runtime), announce_(std::move(announce)) {}

  // Makes the call, and returns its result. It throws nothing of its own.
  Word forward(const Call& call);
  // Takes note of the queues, contexts and devices in a call's outcome.
  void observe(const Call& call);

  // The handle must be valid. A queue that an extension created is first seen here.
  std::shared_ptr<const Queue> find(Word handle);

 private:
  // What a program that did not ask for profiling passed as the list of properties.
  using PropertyList = std::vector<cl_queue_properties>;

  Word create(const Call& call);
  Word answerQuery(const Call& call);
  Word setProperty(const Call& call);
  std::shared_ptr<const PropertyList> hiddenBehind(Word queue);
  bool hidesTimesOf(cl_event event);
  Device describeDevice(cl_device_id device);

  const Runtime& runtime_;
  const std::function<void(const std::string&)> announce_;
  std::mutex mutex_;
  // Events outlive the program's hold on their queue, so an entry stays until its handle is used again.
  std::map<Word, std::shared_ptr<const Queue>> queues_;
  std::map<Word, std::shared_ptr<const PropertyList>> hidden_;
  std::map<Word, Word> contexts_;
  std::map<cl_device_id, Device> devices_;
  Word queueCount_ = 0;
  Word contextCount_ = 0;
};

}  // namespace hsareplay::agents::opencl
