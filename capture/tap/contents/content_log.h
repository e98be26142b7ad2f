// Writes code, kernel arguments and data into the trace, if they were asked for, and equal bytes only once.
#pragma once

#include <mutex>
#include <set>

#include "capture/tap/thread_log.h"
#include "trace/format/contents.h"

namespace hsareplay::capture {

class ContentLog {
 public:
  explicit ContentLog(fb::Contents wanted) : wanted_(wanted) {}

  bool wants(fb::Contents kind) const { return trace::has(wanted_, kind); }
  // `content` lacks only its hash and size.
  void write(ThreadLog& log, Origin origin, fb::ContentT content, Bytes bytes);

 private:
  const fb::Contents wanted_;
  std::mutex mutex_;
  std::set<trace::ContentHash> written_;
};

}  // namespace hsareplay::capture
