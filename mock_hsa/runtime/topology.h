// The machine that the mock imitates. It answers with the attributes that it was given, and refuses the
// others.
#pragma once

#include <list>
#include <map>

#include "mock_hsa/runtime/context.h"
#include "rocm/gpu/processor.h"
#include "rocm/rocr_versions.h"
#include "trace/format/machine.h"

namespace hsareplay::mock {

// An agent, cache, ISA, wavefront or memory. One memory is both a region and a pool, under one handle.
struct Part {
  Word ordinal = 0;
  Part* owner = nullptr;
  std::map<Domain, fb::EntityT> attributes;
  std::map<Domain, std::vector<Word>> parts;

  Word handle() const { return toWord(this); }

  // Empty or 0 if it has no such attribute.
  Bytes bytes(Domain domain, Word attribute) const;
  Word number(Domain domain, Word attribute) const;
  std::string_view text(Domain domain, Word attribute) const { return stringOf(bytes(domain, attribute)); }

  // An agent may be neither: an NPU.
  bool isCpu() const { return number(Domain::Agent, HSA_AGENT_INFO_DEVICE) == HSA_DEVICE_TYPE_CPU; }
  bool isGpu() const { return number(Domain::Agent, HSA_AGENT_INFO_DEVICE) == HSA_DEVICE_TYPE_GPU; }
  Processor processor() const { return Processor::named(text(Domain::Agent, HSA_AGENT_INFO_NAME)); }
  // An attribute that a region and a pool have under the same number.
  Word memoryNumber(Word attribute) const {
    return number(attributes.contains(Domain::Pool) ? Domain::Pool : Domain::Region, attribute);
  }
};

class Topology {
 public:
  explicit Topology(const trace::Machine& machine);

  const Part& system() const { return *system_; }
  const std::vector<Word>& agents() const { return system_->parts[Domain::Agent]; }

  // The version that described the machine, whose behaviour the mock follows.
  const RocrVersion& rocr() const { return rocr_; }

  // Refuses a handle that is not of that domain, as ROCr would.
  const Part& get(Domain domain, Word handle) const;
  // Like get(), but returns null for such a handle.
  const Part* find(Domain domain, Word handle) const;
  const Part& agent(Word handle) const { return get(Domain::Agent, handle); }
  const Part& gpu(Word handle) const;
  const Part& firstCpu() const;
  // Whether they are two GPUs with an xGMI link.
  bool areXgmiPeers(const Part& from, const Part& to) const;

  // Writes an attribute as ROCr would.
  void answer(const Part& part, Domain domain, Word attribute, void* value) const;
  void answerLink(const Part& agent, const Part& pool, Word attribute, void* value) const;

  // Any ISA that ROCr knows, whether or not the machine has it.
  const Part& isaNamed(const std::string& name);

 private:
  Part& addPart();
  void write(const fb::EntityT& entity, Word attribute, void* value) const;

  const RocrVersion& rocr_;
  std::list<Part> storage_;
  std::map<Word, Part*> byHandle_;
  Part* system_;
  std::map<Word, Part*> byRecordedHandle_;
  std::map<std::pair<const Part*, const Part*>, fb::EntityT> links_;
};

}  // namespace hsareplay::mock
