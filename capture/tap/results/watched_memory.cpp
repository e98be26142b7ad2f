#include "capture/tap/results/watched_memory.h"

#include <xxhash.h>

#include "capture/ring_producer.h"
#include "trace/results/changes.h"

namespace hsareplay::capture {

using trace::ProgramBuffer;

// 0 for a buffer of zeroes, which is how the driver hands memory out.
Word WatchedMemory::hashOf(const ProgramBuffer& buffer) const {
  Word hash = 0;
  reader_.forEachPiece({buffer.address}, {buffer.size},
                       [&](Word offset, std::span<Word> words, std::size_t bytes) {
                         if (std::ranges::any_of(words, std::identity{}))
                           hash ^= XXH3_64bits_withSeed(words.data(), bytes, offset);
                       });
  return hash;
}

void WatchedMemory::add(const ProgramBuffer& buffer) {
  // A CPU reads a GPU's memory at some tens of MB a second.
  constexpr Word kLargestAperture = Word{16} << 20;
  if (!buffer.isHostVisible() || buffer.isRuntimes) return;
  if (buffer.isOnDevice() && buffer.size > kLargestAperture) {
    if (!std::exchange(warnedOfAperture_, true))
      warn(
          "--with results: a buffer on the GPU that the CPU may read is larger than 16 MiB, so the trace has "
          "only "
          "what ",
          "copies bring from it, and not what the CPU reads there");
    return;
  }
  Watched& watched = watched_[buffer.number];
  watched.launchesAtStart = launches_;
  if (buffer.place == ProgramBuffer::Place::Registered && !buffer.isPooled)
    watched.hashAtStart = hashOf(buffer);
}

// A program has little reason to pin memory that it gives to no copy and no kernel. Without spans, such
// memory cannot be told from the runtime's own.
void WatchedMemory::remove(const ProgramBuffer& buffer) {
  published_.erase(buffer.number);
  sent_.erase(buffer.number);
  const auto removed = watched_.extract(buffer.number);
  if (!removed || buffer.isPooled || buffer.isOnDevice() || warnedOfUnreached_) return;
  const Watched& watched = removed.mapped();
  if (!watched.copy.empty() || watched.isCopied || watched.launchesAtStart == launches_ ||
      hashOf(buffer) == watched.hashAtStart)
    return;
  warnedOfUnreached_ = true;
  warn("--with results: a buffer of ", std::to_string(buffer.size),
       " bytes of host memory has changed, although no kernel or copy was seen to get its address. If a "
       "kernel "
       "wrote it, the trace lacks those results");
}

void WatchedMemory::clear() {
  watched_.clear();
  published_.clear();
  sent_.clear();
}

void WatchedMemory::noteCopy(const trace::SubmittedWork& copy) {
  for (const trace::WorkPointer& pointer : trace::pointersOf(copy.form)) {
    if (pointer.place < trace::WorkPointer::kUploaded) continue;
    sent_.insert(pointer.buffer);
    if (watched_.contains(pointer.buffer)) published_.insert(pointer.buffer);
  }
  const ProgramBuffer* onHost = reader_.memory().find(copy.host.address);
  if (const auto found = watched_.find(onHost != nullptr ? onHost->number : 0); found != watched_.end())
    found->second.isCopied = true;
}

// Any kernel may have stored an address that it was given. A few launches of each other kernel show whether
// it has.
WatchedMemory::Buffers WatchedMemory::reachedBy(const fb::WorkT& launch, std::int32_t thread) {
  constexpr unsigned kTrials = 4;
  constexpr std::size_t kMostTried = 32;
  constexpr Word kLargestTried = Word{1} << 20;
  ++launches_;
  Buffers reached = published_;
  for (const trace::WorkPointer& pointer : trace::pointersOf(launch)) {
    sent_.insert(pointer.buffer);
    const auto found = watched_.find(pointer.buffer);
    if (found == watched_.end() || !reached.insert(pointer.buffer).second) continue;
    if (found->second.launches == 0 && reader_.memory().numbered(pointer.buffer)->size <= kLargestTried)
      tried_.push_back(pointer.buffer);
    if (tried_.size() > kMostTried) tried_.pop_front();
  }
  for (const Word buffer : tried_) {
    const auto found = watched_.find(buffer);
    if (found == watched_.end() || reached.contains(buffer) || found->second.users.size() != 1 ||
        !found->second.users.contains(thread))
      continue;
    if (unsigned& trials = found->second.trials[launch.kernel_hash]; trials < kTrials) {
      ++trials;
      reached.insert(buffer);
    }
  }
  return reached;
}

// A small kernel that is given a new buffer, and changes none, has probably done nothing but store its
// address.
void WatchedMemory::noteEnd(const fb::WorkT& launch, const Buffers& changed) {
  constexpr Word kSmallGrid = 1024;
  const std::span pointers = trace::pointersOf(launch);
  for (const Word buffer : changed) {
    if (watched_.contains(buffer) && std::ranges::count(pointers, buffer, &trace::WorkPointer::buffer) == 0)
      published_.insert(buffer);
  }
  if (!changed.empty() || launch.shape[0] * launch.shape[1] * launch.shape[2] > kSmallGrid) return;
  for (const trace::WorkPointer& pointer : pointers) {
    if (const auto found = watched_.find(pointer.buffer); found != watched_.end() && !found->second.isWritten)
      published_.insert(pointer.buffer);
  }
}

WatchedMemory::Users WatchedMemory::addUser(const Buffers& buffers, std::int32_t thread) {
  constexpr Word kLaunchesWhileNew = 64;
  Users all;
  for (const Word buffer : buffers) {
    const auto found = watched_.find(buffer);
    if (found == watched_.end()) continue;
    found->second.users.insert(thread);
    all.threads.insert(found->second.users.begin(), found->second.users.end());
    all.mayGrow = ++found->second.launches <= kLaunchesWhileNew || all.mayGrow;
  }
  return all;
}

// The copies must not use up the memory of a job that has filled its node.
bool WatchedMemory::hasRoomFor(Word bytes) {
  constexpr Word kMostCopiedBytes = Word{4} << 30;
  for (const auto& [number, watched] : watched_) bytes += watched.copy.size() * sizeof(Word);
  if (bytes > kMostCopiedBytes && !std::exchange(warnedOfRoom_, true))
    warn(
        "--with results: kernels can reach more than 4 GiB of host memory, and the trace lacks what they "
        "write to the buffers beyond that");
  return bytes <= kMostCopiedBytes;
}

void WatchedMemory::forget(Word buffer) {
  watched_.erase(buffer);
  published_.erase(buffer);
}

void WatchedMemory::forEachChangedPiece(Word buffer, const PieceComparison& visit) {
  const auto found = watched_.find(buffer);
  const ProgramBuffer* memory = reader_.memory().numbered(buffer);
  if (found == watched_.end() || memory == nullptr) return;
  std::vector<Word>& copy = found->second.copy;
  if (copy.empty() && !hasRoomFor(memory->size)) return forget(buffer);
  copy.resize(wordsFor(memory->size));
  const auto compare = [&](Word offset, std::span<Word> now, std::size_t /*bytes*/) {
    const std::span before = std::span(copy).subspan(offset / sizeof(Word), now.size());
    if (std::memcmp(before.data(), now.data(), now.size_bytes()) == 0) return;
    visit(offset, before, now);
    std::ranges::copy(now, before.begin());
  };
  // The program may have unmapped it, or the CPU may be unable to read it.
  if (!reader_.forEachPiece({memory->address}, {memory->size}, compare)) forget(buffer);
}

void WatchedMemory::acceptContents(Word buffer, Buffers& reached) {
  forEachChangedPiece(buffer, [&](Word /*offset*/, std::span<Word> before, std::span<const Word> now) {
    for (std::size_t i = 0; i < now.size(); ++i) {
      const ProgramBuffer* target =
          now[i] != before[i] && reader_.memory().mayHold(now[i]) ? reader_.namedBufferAt(now[i]) : nullptr;
      if (target != nullptr) sent_.insert(target->number);
      if (target == nullptr || target->number == buffer || !watched_.contains(target->number)) continue;
      published_.insert(target->number);
      reached.insert(target->number);
    }
  });
}

void WatchedMemory::findChanges(Word buffer, const std::list<AddressRange>& others,
                                const ChangeVisitor& visit) {
  forEachChangedPiece(buffer, [&](Word offset, std::span<Word> before, std::span<const Word> now) {
    const Word start = reader_.memory().numbered(buffer)->hostAddress + offset;
    for (const AddressRange& other : others) {
      const Word first = std::max(other.address, start);
      const Word end = std::min(other.address + other.size, start + now.size_bytes());
      if (first < end)
        std::memcpy(reinterpret_cast<std::uint8_t*>(before.data()) + (first - start),
                    bytesOf(now).subspan(first - start).data(), end - first);
    }
    std::vector<Word> changes = trace::changesBetween(before, now);
    if (changes.empty()) return;
    watched_.at(buffer).isWritten = true;
    visit(buffer, offset, std::move(changes));
  });
}

}  // namespace hsareplay::capture
