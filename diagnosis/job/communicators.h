// A job's RCCL communicators, put together from each process's calls: who is in them, how far each rank has
// got, and the first call at which ranks disagree.
#pragma once

#include "diagnosis/job/job.h"

namespace hsareplay::diagnosis {

class Communicators {
 public:
  // One rank of one communicator. A process with several GPUs may be several of them.
  struct Member {
    std::size_t process = 0;
    std::int64_t rank = 0;
    std::vector<const CollectiveCall*> collectives{};  // By their sequence numbers.
    std::map<std::pair<SpanRole, std::int64_t>, std::vector<const CollectiveCall*>> messages{};  // By peer.
    bool hasLeft = false;
  };
  using Members = std::vector<const Member*>;
  struct Communicator {
    std::int64_t size = 0;
    std::map<std::int64_t, Member> members{};
    bool isAmbiguous = false;  // Two processes claim one rank, as when a folder holds two jobs.
  };

  struct Disagreement {
    struct Side {
      Members members;
      const CollectiveCall* call;
    };

    const Communicator* communicator = nullptr;
    std::vector<Side> sides{};  // The largest first.
    JobFinding::Kind kind = JobFinding::Kind::Operation;
    bool hasMajority = false;
    bool mayBeLater = false;  // Than the true first one, because earlier calls are no longer kept.
  };

  // Who has yet to do its part of a call.
  struct Absence {
    Members absent{};                    // They have not made the call.
    Members behind{};                    // They have made it, and wait in an earlier one.
    std::vector<std::int64_t> unseen{};  // Ranks of the communicator of which nothing is known.
  };

  explicit Communicators(const Job& job);

  // Null for a call whose communicator is unknown.
  const Communicator* communicatorOf(std::size_t process, const CollectiveCall& call) const;
  // Those of the call's group, or the call alone. Empty unless the process waits in RCCL and has spans.
  std::vector<const CollectiveCall*> awaitedBy(std::size_t process) const;
  Absence absenceFrom(const Communicator& communicator, const CollectiveCall& call) const;
  // The first of each communicator, or of each pair of ranks for messages. The earliest comes first.
  std::vector<Disagreement> disagreements() const;

  static Processes processesOf(const Members& members);
  // "ranks 0, 1 and 3", by the job's ranks if each member is a process of its own.
  std::string names(const Communicator& communicator, const Members& members, bool withWorld = false) const;
  // "ncclAllReduce(1024 x float32, sum) at model.hip:41"
  std::string callText(std::size_t process, const CollectiveCall& call) const;
  // The job's ranks, where the communicator is seen to have the same ones. Otherwise empty.
  std::vector<std::uint32_t> worldRanksOf(const Communicator& communicator,
                                          std::span<const std::int64_t> ranks) const;

 private:
  // The id, and the process if the id means something only there.
  using Key = std::pair<Word, std::size_t>;

  static Key keyOf(std::size_t process, const CollectiveCall& call);
  void add(std::size_t process, const CollectiveCall& call);
  std::optional<Disagreement> firstAmongCollectives(const Communicator& communicator) const;
  JobFinding::Kind kindOf(const Disagreement& disagreement) const;

  const Job& job_;
  std::map<Key, Communicator> communicators_;
};

// Whether two calls are the same operation, whatever their sizes.
bool isSameOperation(const CollectiveCall& one, const CollectiveCall& other);

}  // namespace hsareplay::diagnosis
