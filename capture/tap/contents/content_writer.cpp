#include "capture/tap/contents/content_writer.h"

namespace hsareplay::capture {

void ContentWriter::write(ThreadLog& log, Origin origin, fb::ContentT content, Bytes bytes) {
  constexpr std::size_t kPieceBytes = trace::RecordHeader::kMaxDataBytes / 4;
  // Some 16 MB of hashes. Beyond that, what comes again is written again.
  constexpr std::size_t kMostHashes = 1 << 18;
  if (bytes.empty()) return;
  const trace::ContentHash hash = trace::hashOfContent(bytes);
  const Bytes hashBytes = bytesOf<Word>(hash);
  content.hash.assign(hashBytes.begin(), hashBytes.end());
  content.size = bytes.size();

  // No other thread may name the blob before it is whole.
  const std::lock_guard lock(mutex_);
  log.writeDetail(origin, content);
  if (written_.size() == kMostHashes) written_.clear();
  // A reader that keeps one kind has passed over the others.
  if (!written_.insert({hash[0] + static_cast<Word>(content.kind), hash[1]}).second) return;
  fb::BlobT blob;
  blob.hash = content.hash;
  blob.size = bytes.size();
  for (; blob.offset < bytes.size(); blob.offset += kPieceBytes) {
    const Bytes piece = bytes.subspan(blob.offset, std::min(kPieceBytes, bytes.size() - blob.offset));
    blob.bytes.assign(piece.begin(), piece.end());
    log.writeDetail(origin, blob);
  }
}

}  // namespace hsareplay::capture
