// What a trace holds only on request: code, kernel arguments, data and results. Each is stored once, under
// its hash.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <vector>

#include "trace/format/detail.h"

namespace hsareplay::trace {

using ContentHash = std::array<Word, 2>;

ContentHash hashOfContent(Bytes bytes);

constexpr bool has(fb::Contents contents, fb::Contents kind) {
  return (static_cast<unsigned>(contents) & static_cast<unsigned>(kind)) != 0;
}

// The names are "code", "kernargs", "data", "kernel-times" and "results".
std::vector<std::string_view> namesOf(fb::Contents contents);
std::string contentsText(fb::Contents contents);
// Takes a comma-separated list of names. Throws Error.
fb::Contents parseContents(std::string_view text);

// Puts blobs together again.
class ContentStore {
 public:
  using Blob = std::shared_ptr<const Buffer>;

  // Keeps only the blobs of these kinds.
  explicit ContentStore(fb::Contents kinds) : kinds_(kinds) {}

  // Throws Error, with the cause alone.
  void observe(const Event& event);

  // Null unless the trace has all the pieces of the blob.
  Blob find(const fb::Content& content) const { return find(hashIn(content.hash())); }
  Blob find(const ContentHash& hash) const;

  static ContentHash hashIn(const flatbuffers::Vector<std::uint8_t>* bytes);

 private:
  fb::Contents kinds_;
  std::map<ContentHash, Buffer> partial_;
  std::map<ContentHash, Blob> whole_;
  Word bytes_ = 0;
};

}  // namespace hsareplay::trace
