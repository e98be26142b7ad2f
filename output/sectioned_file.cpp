#include "output/sectioned_file.h"

#include "os/error.h"

namespace hsareplay::output {

void SectionedFile::Writer::text(std::string_view text) {
  file_.writeAt(size_, bytesOf(text));
  size_ += text.size();
}

void SectionedFile::Writer::section(const Section& section) {
  Buffer piece;
  for (const auto& [offset, size] : section.extents_) {
    piece.resize(size);
    scratch_.readAt(offset, piece);
    text(textOf(piece));
  }
  text(section.rest_);
}

void SectionedFile::fail(const std::exception& error) {
  warn(name_ + " is not kept up to date any more: " + error.what());
  scratch_ = {};
}

void SectionedFile::addLine(Section& section, std::string_view line) {
  constexpr std::size_t kExtentBytes = 64 << 10;
  if (!scratch_) return;
  isStale_ = true;
  ++section.lines_;
  section.rest_.append(line).push_back('\n');
  if (section.rest_.size() < kExtentBytes) return;
  try {
    scratch_.writeAt(scratchBytes_, bytesOf(section.rest_));
    section.extents_.emplace_back(scratchBytes_, section.rest_.size());
    scratchBytes_ += section.rest_.size();
    section.rest_.clear();
  } catch (const Error& error) {
    fail(error);
  }
}

bool SectionedFile::flush(bool now, const std::function<void(Writer&)>& write) {
  // Copying this much takes about a hundredth of the default interval.
  constexpr Word kBytesPerFlush = 1 << 20;
  if (!isStale_ || !scratch_) return false;
  if (!now && ++flushesLeftOut_ <= scratchBytes_ / kBytesPerFlush) return true;
  flushesLeftOut_ = 0;
  isStale_ = false;
  try {
    folder_.replace(name_, [&](const File& file) {
      Writer writer(scratch_, file);
      write(writer);
    });
  } catch (const Error& error) {
    fail(error);
  }
  return false;
}

}  // namespace hsareplay::output
