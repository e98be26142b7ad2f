#include "diagnosis/recorded/stream_arguments.h"

namespace hsareplay::diagnosis {

using namespace trace;

void RecordedStreamArguments::observeDetail(const Event& event) {
  if (const auto* content = factOf<fb::Content>(event);
      content != nullptr && content->kind() == fb::Contents::Kernargs)
    announced_[event.thread] = {content->index(), ContentStore::hashIn(content->hash())};
  const auto* blob = factOf<fb::Blob>(event);
  const auto announced = blob != nullptr ? announced_.find(event.thread) : announced_.end();
  if (announced == announced_.end() || blob->offset() != 0 || blob->bytes() == nullptr ||
      ContentStore::hashIn(blob->hash()) != announced->second.hash)
    return;
  StreamArguments& arguments = announced->second.arguments.emplace();
  for (std::size_t i = 0; i < arguments.size(); ++i)
    arguments.at(i) = elementOf({blob->bytes()->data(), blob->bytes()->size()}, Type::U64, i);
}

void RecordedStreamArguments::observePacket(const Event& event, const TraceState& state) {
  const auto announced = announced_.extract(event.thread);
  const TracedQueue* queue = state.queue(event.words[0]);
  const std::string* kernel = state.kernelOf(packetOf(event));
  if (!announced || queue == nullptr || kernel == nullptr ||
      (*kernel != kStreamWaitKernel && *kernel != kStreamWriteKernel))
    return;
  const auto& [index, hash, arguments] = announced.mapped();
  if (arguments) byHash_[hash] = *arguments;
  const auto known = byHash_.find(hash);
  if (index != event.words[1] || known == byHash_.end()) return;
  std::map<Word, StreamArguments>& kept = byIndex_[queue->id];
  kept[index] = known->second;
  if (!queue->packets.empty())
    kept.erase(kept.begin(), kept.lower_bound(std::min(index, queue->packets.front().label.index)));
}

std::optional<StreamArguments> RecordedStreamArguments::of(const TracedQueue& queue,
                                                           const PacketLabel& packet) const {
  const auto kept = packet.part == 0 ? byIndex_.find(queue.id) : byIndex_.end();
  if (kept == byIndex_.end() || !kept->second.contains(packet.index)) return std::nullopt;
  return kept->second.at(packet.index);
}

}  // namespace hsareplay::diagnosis
