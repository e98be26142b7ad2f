// A trace in pieces that can be dropped: a call with its return and its details, a callback, a packet, one of
// a tool's rewrites, a sample. An atom needs those that made its objects, so what is left stays valid.
#pragma once

#include <set>

#include "trace/state/ids.h"
#include "trace/state/summary.h"

namespace hsareplay::harness {

using AtomId = std::uint32_t;
// By atom: whether it is kept.
using Selection = std::vector<bool>;

enum class Part : std::uint8_t {
  Fixed,      // The first hsa_init, the machine, and what the trace says of tools.
  Creation,   // Of an object.
  Sample,     // An object's last, which stays as long as the object.
  Auxiliary,  // Destroys or configures an object, and is no reason to keep it.
  Query,
  Poll,
  Submission,  // Moves a write index or rings a doorbell. Replay does both for a packet that lacks them.
  Note,        // An earlier sample, a sweep, or a thread's start or end.
  Work,
};

// Holds a few words for each event, and none of their contents.
struct Atoms {
  struct Atom {
    Part part = Part::Work;
    bool showsEnding = false;  // A call in flight at the end, or a sweep that proves the trace stuck.
  };
  using Need = std::pair<AtomId, AtomId>;

  std::vector<Atom> atoms;
  std::vector<AtomId> ofEvent;
  std::map<trace::QueueId, std::map<Word, AtomId>> packets;
  std::map<trace::EventId, Word> longReservations;  // Of several slots: the first one.
  std::set<std::string> usedSymbols;
  std::vector<Need> needs;     // The first needs the second. Sorted.
  std::vector<Need> neededBy;  // The pairs of `needs`, swapped and sorted.

  // Drops whatever needs an atom that is dropped.
  void dropDependents(Selection& kept) const;
  // Drops the objects that nothing uses.
  void dropUnused(Selection& kept) const;
};

// Throws Error.
Atoms atomsOf(const trace::TraceSource& source);

// Trimmed, a code object has only the symbols that are used, and a run of polls repeats once.
enum class Contents : std::uint8_t { Whole, Trimmed };

// The trace that holds the kept atoms. Each queue's packets and the threads are numbered anew, without gaps;
// what was nested in a dropped call moves up a level.
Buffer cutTrace(const trace::TraceSource& source, const Atoms& atoms, const Selection& kept,
                Contents contents);

}  // namespace hsareplay::harness
