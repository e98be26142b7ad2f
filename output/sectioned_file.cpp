#include "output/sectioned_file.h"

#include "os/error.h"

namespace hsareplay::output {

void SectionedFile::write(const File& file, const Parts& parts) const {
  Word written = 0;
  const auto append = [&](Bytes bytes) {
    file.writeAt(written, bytes);
    written += bytes.size();
  };
  Buffer piece;
  for (const auto& [text, section] : parts) {
    append(bytesOf(text));
    if (section == nullptr) continue;
    for (const auto& [offset, size] : section->extents) {
      piece.resize(size);
      scratch_.readAt(offset, piece);
      append(piece);
    }
    append(bytesOf(section->rest));
  }
}

void SectionedFile::fail(const std::exception& error) {
  reportLostFile(name_ + " is not kept up to date any more: " + error.what());
  scratch_ = {};
}

void SectionedFile::addLine(Section& section, std::string_view line) {
  constexpr std::size_t kExtentBytes = 64 << 10;
  if (!scratch_) return;
  isStale_ = true;
  ++section.lines;
  section.rest.append(line).push_back('\n');
  if (section.rest.size() < kExtentBytes) return;
  try {
    scratch_.writeAt(scratchBytes_, bytesOf(section.rest));
    section.extents.emplace_back(scratchBytes_, section.rest.size());
    scratchBytes_ += section.rest.size();
    section.rest.clear();
  } catch (const Error& error) {
    fail(error);
  }
}

bool SectionedFile::flush(bool now, const std::function<Parts()>& layout) {
  // Copying this much takes about a hundredth of the default interval.
  constexpr Word kBytesPerFlush = 1 << 20;
  if (!isStale_ || !scratch_) return false;
  if (!now && ++flushesLeftOut_ <= scratchBytes_ / kBytesPerFlush) return true;
  flushesLeftOut_ = 0;
  isStale_ = false;
  try {
    folder_.replace(name_, [&](const File& file) { write(file, layout()); });
  } catch (const Error& error) {
    fail(error);
  }
  return false;
}

}  // namespace hsareplay::output
