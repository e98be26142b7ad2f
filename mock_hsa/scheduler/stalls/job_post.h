// A free run's entry on the board, from which its supervisor judges whether the whole command is stuck.
#pragma once

#include <unistd.h>

#include <algorithm>

#include "os/process/system_calls.h"
#include "protocol/stall_board.h"

namespace hsareplay::mock {

// For the device's thread. Without a board, nothing is posted and there is no other process.
class JobPost {
 public:
  void post(protocol::StallBoard* board, protocol::Standing standing, bool mayHearOutside = false) {
    board_ = board;
    if (board != nullptr && (entry_ == nullptr || entry_->pid != ::getpid()))
      entry_ = board->claim(::getpid());
    if (entry_ == nullptr) return;
    const Nanoseconds now = kernel::readClock(CLOCK_MONOTONIC);
    if (entry_->standing != standing) entry_->since = now;
    entry_->mayHearOutside = mayHearOutside;
    entry_->standing = standing;
    entry_->postedAt = now;
  }

  // 0 unless the supervisor wants a report.
  Word reporters() const { return entry_ != nullptr ? entry_->reporters.load() : 0; }

  // For a process that has posted Hung: whether to hold its report back, so that it may come with the
  // others'.
  bool awaitsOthers(Nanoseconds limit) const {
    if (entry_ == nullptr || entry_->postedAt - entry_->since >= limit) return false;
    return std::ranges::any_of(board_->claimedEntries(), [&](const protocol::StallBoard::Entry& other) {
      return &other != entry_ && other.isCurrentAt(entry_->postedAt) &&
             other.standing != protocol::Standing::AwaitsChild;
    });
  }

 private:
  protocol::StallBoard* board_ = nullptr;
  protocol::StallBoard::Entry* entry_ = nullptr;
};

}  // namespace hsareplay::mock
