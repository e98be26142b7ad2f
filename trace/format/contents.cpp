#include "trace/format/contents.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <xxhash.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "os/text/bad_input.h"
#include "os/text/user_text.h"

namespace hsareplay::trace {
namespace {

// In the order of the bits of fb::Contents.
constexpr std::string_view kContentNames[] = {"code", "kernargs", "data", "kernel-times", "results"};

// All of ROCm's libraries have less code than this for one GPU.
constexpr Word kMostContentBytes = Word{16} << 30;

}  // namespace

ContentHash hashOfContent(Bytes bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return {hash.low64, hash.high64};
}

std::vector<std::string_view> namesOf(fb::Contents contents) {
  std::vector<std::string_view> names;
  for (unsigned bit = 0; bit < std::size(kContentNames); ++bit) {
    if (has(contents, static_cast<fb::Contents>(1U << bit))) names.push_back(kContentNames[bit]);
  }
  return names;
}

std::string contentsText(fb::Contents contents) { return fmt::to_string(fmt::join(namesOf(contents), ",")); }

fb::Contents parseContents(std::string_view text) {
  unsigned bits = 0;
  for (const std::string& name : wordsIn(text)) bits |= 1U << indexOfChoice(name, kContentNames);
  return static_cast<fb::Contents>(bits);
}

ContentHash ContentStore::hashIn(const flatbuffers::Vector<std::uint8_t>* bytes) {
  ContentHash hash{};
  if (bytes != nullptr && bytes->size() == sizeof hash) std::memcpy(hash.data(), bytes->data(), sizeof hash);
  return hash;
}

void ContentStore::observe(const Event& event) {
  if (const auto* content = factOf<fb::Content>(event);
      content != nullptr && has(kinds_, content->kind()) && !find(*content))
    partial_.try_emplace(hashIn(content->hash()));
  const auto* blob = factOf<fb::Blob>(event);
  const auto wanted =
      blob != nullptr && blob->bytes() != nullptr ? partial_.find(hashIn(blob->hash())) : partial_.end();
  if (wanted == partial_.end()) return;
  auto& [hash, bytes] = *wanted;
  if (blob->offset() == 0) bytes.clear();
  // The front of a trace can be cut off between two pieces.
  if (blob->offset() != bytes.size()) return;
  bytes_ += blob->bytes()->size();
  if (bytes_ > kMostContentBytes)
    throw Error(fmt::format("its contents take more than {} GiB", kMostContentBytes >> 30));
  // With the iterators of FlatBuffers, the bytes would be copied one at a time.
  bytes.insert(bytes.end(), blob->bytes()->data(), blob->bytes()->data() + blob->bytes()->size());
  if (bytes.size() < blob->size()) return;
  if (hashOfContent(bytes) != hash) throw Error("some of its contents do not match their hash");
  whole_[hash] = std::make_shared<const Buffer>(std::move(bytes));
  partial_.erase(wanted);
}

ContentStore::Blob ContentStore::find(const ContentHash& hash) const {
  const auto found = whole_.find(hash);
  return found != whole_.end() ? found->second : nullptr;
}

}  // namespace hsareplay::trace
