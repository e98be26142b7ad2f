// Turns a live program's packets and copies into Work, which names no address, queue or time.
//
// The capture library and the mock both use this, so a program that does the same again gives the same Work.
// HIP chooses between a copy engine and a kernel of its own as it runs, so both are read as the same copy.
// The host's side of a copy is left out, because HIP may stage it.
#pragma once

#include <functional>
#include <unordered_map>

#include "rocm/code/kernel_metadata.h"
#include "rocm/rows.h"
#include "trace/results/kernel_writes.h"
#include "trace/results/program_memory.h"
#include "trace/results/work_form.h"

namespace hsareplay::trace {

struct ProgramKernel {
  std::string symbol;
  Word argumentBytes = 0;
  std::shared_ptr<const KernelMetadata> metadata{};  // Null if the code object has none.
  Word hash = 0;
};

struct SubmittedWork {
  fb::WorkT form;  // Without what says who submitted it, and where to.
  std::shared_ptr<const ProgramKernel> kernel{};
  // What a copy or a fill writes on the host, or what an upload reads there. Empty for other work.
  Rows host{};
  Extent extent{};
  // An upload's source is memory of the program's, which earlier work may yet write.
  bool readsProgramsBuffer = false;
  Word pageableArgument = 0;  // An address that a kernel is given, and that lies in no buffer.

  bool writesHost() const { return !extent.empty() && form.kind != fb::WorkKind::Upload; }
};

class WorkReader {
 public:
  ProgramMemory& memory() { return memory_; }
  const ProgramMemory& memory() const { return memory_; }

  void addKernel(Word kernelObject, ProgramKernel kernel);

  // Nothing for a packet that is no work of the program's.
  std::optional<SubmittedWork> readPacket(const AqlPacket& packet) const;
  std::vector<SubmittedWork> readCopies(const ApiCall& call) const;

  // Fills in the form's values, pointers and sent bytes, from what the source holds now.
  void readUploaded(SubmittedWork& upload) const;
  // The host memory that a kernel's arguments point to, from the first address in each buffer.
  std::vector<AddressRange> inputsOf(const fb::WorkT& launch) const;
  // For Work::inputs; 0 if there are none. What kernels have left there does not count, because a pool's
  // worker finds another task's results in each run.
  Word hashOfInputs(const fb::WorkT& launch) const;
  KernelWrites& kernelWrites() { return kernelWrites_; }
  void removeBuffer(const ProgramBuffer& buffer);

  // Gives the rows as if they were packed, in pieces of kResultPieceBytes. The words past `bytes` are 0. It
  // stops, and returns false, at memory that cannot be read.
  using PieceVisitor = std::function<void(Word offset, std::span<Word> words, std::size_t bytes)>;
  bool forEachPiece(const Rows& rows, const Extent& extent, const PieceVisitor& visit) const;

  // The buffer that the program can have got this address from, or null.
  const ProgramBuffer* namedBufferAt(Word address) const;

  WorkPointer pointerTo(Word address, Word place) const;

 private:
  std::optional<SubmittedWork> readCopy(const Rows& to, const Rows& from, const Extent& extent) const;
  std::optional<SubmittedWork> readFill(const Rows& to, const Extent& extent, Buffer pattern) const;
  void readArguments(SubmittedWork& launch, Bytes arguments) const;

  ProgramMemory memory_;
  KernelWrites kernelWrites_;
  std::unordered_map<Word, std::shared_ptr<const ProgramKernel>> kernels_;
};

// Without metadata, all of a kernel's argument block is one argument.
std::vector<KernelArgument> ownArgumentsOf(const ProgramKernel& kernel);

}  // namespace hsareplay::trace
