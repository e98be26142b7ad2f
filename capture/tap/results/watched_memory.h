// Finds what kernels write into memory that the host can see.
//
// A GPU's writes leave no mark in the CPU's page tables, so the only way is to compare contents with a copy.
// That takes time for each byte, so only the buffers that a kernel can reach are compared.
#pragma once

#include <list>

#include "trace/results/work_reader.h"

namespace hsareplay::capture {

class WatchedMemory {
 public:
  using Buffers = std::set<Word>;
  // Takes what trace::changesBetween gives, for the piece of a buffer at an offset.
  using ChangeVisitor = std::function<void(Word buffer, Word offset, std::vector<Word> changes)>;

  explicit WatchedMemory(const trace::WorkReader& reader) : reader_(reader) {}

  void add(const trace::ProgramBuffer& buffer);
  // Warns if a kernel may have written the buffer unseen.
  void remove(const trace::ProgramBuffer& buffer);
  void clear();

  // Any later kernel may find the addresses that a copy has uploaded.
  void noteCopy(const trace::SubmittedWork& copy);
  // The buffers that the arguments point into, and those whose address the GPU may have stored.
  Buffers reachedBy(const fb::WorkT& launch, std::int32_t thread);
  // After a launch has been compared. `changed` are the buffers that it wrote.
  void noteEnd(const fb::WorkT& launch, const Buffers& changed);
  // Whether the GPU was given an address in the buffer, which may be any.
  bool wasSent(Word buffer) const { return sent_.contains(buffer); }
  struct Users {
    std::set<std::int32_t> threads;
    bool mayGrow = false;  // Some buffer is so new that a further thread may be filling its part.
  };
  // Adds a thread to those that launch kernels on these buffers, and returns all of them.
  Users addUser(const Buffers& buffers, std::int32_t thread);

  // Takes the buffer's contents for the host's own, and adds to `reached` the buffers that they point to.
  void acceptContents(Word buffer, Buffers& reached);
  // What has changed since the last call of either. Changes in `others` are not reported.
  void findChanges(Word buffer, const std::list<AddressRange>& others, const ChangeVisitor& visit);

 private:
  struct Watched {
    std::vector<Word> copy;  // Empty until a kernel reaches the buffer.
    std::set<std::int32_t> users;
    std::map<Word, unsigned> trials;  // By kernel: its launches that were not given the buffer.
    Word launches = 0;                // That reached it.
    Word launchesAtStart = 0;
    Word hashAtStart = 0;
    bool isCopied = false;
    bool isWritten = false;
  };
  using PieceComparison = std::function<void(Word offset, std::span<Word> before, std::span<const Word> now)>;

  void forEachChangedPiece(Word buffer, const PieceComparison& visit);
  bool hasRoomFor(Word bytes);
  void forget(Word buffer);
  Word hashOf(const trace::ProgramBuffer& buffer) const;

  const trace::WorkReader& reader_;
  std::map<Word, Watched> watched_;
  Buffers published_;
  Buffers sent_;
  std::list<Word> tried_;  // Small buffers that have been arguments, latest last.
  Word launches_ = 0;
  bool warnedOfUnreached_ = false;
  bool warnedOfAperture_ = false;
  bool warnedOfRoom_ = false;
};

}  // namespace hsareplay::capture
