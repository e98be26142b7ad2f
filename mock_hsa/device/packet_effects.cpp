#include "mock_hsa/device/packet_effects.h"

namespace hsareplay::mock {

PacketEffects::Outcome PacketEffects::apply(const trace::AqlPacket& /*packet*/) { return {}; }

}  // namespace hsareplay::mock
