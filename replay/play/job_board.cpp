#include "replay/play/job_board.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "os/error.h"

namespace hsareplay::replay {

JobBoard::JobBoard(const std::string& path) {
  const File file = File::open(path, O_RDWR);
  file.truncate(sizeof(Layout));
  mapping_ = Mapping::shared(file, sizeof(Layout), PROT_READ | PROT_WRITE);
  const std::size_t place = layout().placeCount++;
  if (place >= layout().places.size()) throw Error("the job has too many processes to be replayed together");
  own_ = static_cast<std::uint32_t>(place);
}

std::span<const JobBoard::Place> JobBoard::places() const {
  return std::span(layout().places).first(std::min(layout().placeCount.load(), layout().places.size()));
}

void JobBoard::append(Entry::Kind kind, Word key, const trace::ShareName& liveName) const {
  const std::size_t index = layout().entryCount++;
  if (index >= layout().entries.size())
    throw Error("the job shares too many objects to be replayed together; replay one rank with --rank");
  Entry& entry = layout().entries.at(index);
  entry.place = own_;
  entry.key = key;
  entry.liveName = liveName;
  entry.kind = kind;
}

std::span<const JobBoard::Entry> JobBoard::news() {
  const std::span<const Entry> entries = layout().entries;
  const std::size_t first = seen_;
  while (seen_ < entries.size() && entries[seen_].kind != Entry::Kind::Unwritten) ++seen_;
  return entries.subspan(first, seen_ - first);
}

}  // namespace hsareplay::replay
