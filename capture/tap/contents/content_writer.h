// Writes contents into the trace. Equal bytes are written only once.
#pragma once

#include <mutex>
#include <set>

#include "capture/tap/thread_log.h"
#include "trace/format/contents.h"

namespace hsareplay::capture {

class ContentWriter {
 public:
  // `content` lacks only its hash and size.
  void write(ThreadLog& log, Origin origin, fb::ContentT content, Bytes bytes);

 private:
  std::mutex mutex_;
  std::set<trace::ContentHash> written_;
};

}  // namespace hsareplay::capture
