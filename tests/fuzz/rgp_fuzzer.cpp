// The input is an RGP capture. It is asked for all that `info` and `dump` print.
#include "os/error.h"
#include "rocm/rgp/rgp_file.h"

namespace hsareplay::test {
namespace {

using rgp::Marker;

void readFields(const Marker& marker) {
  if (marker.kind() != Marker::UserEvent) marker.commandBuffer();
  switch (marker.kind()) {
    case Marker::Bind: marker.codeHash(); break;
    case Marker::BarrierStart: marker.reasonName(); break;
    case Marker::BarrierEnd: marker.operationNames(); break;
    case Marker::UserEvent: marker.text(); break;
    case Marker::Event:
      marker.command();
      marker.eventName();
      marker.groups();
      break;
  }
}

void readCapture(Bytes input) {
  const rgp::RgpFile file = rgp::RgpFile::parse(input);
  for (const rgp::ChunkHeader& chunk : file.chunks) rgp::nameOf(chunk.type);
  for (const Marker& marker : file.markers()) {
    if (marker.isWhole()) readFields(marker);
  }
}

}  // namespace
}  // namespace hsareplay::test

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    hsareplay::test::readCapture({data, size});
  } catch (const hsareplay::Error&) {
    return 0;
  }
  return 0;
}
