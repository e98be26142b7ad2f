// The end of a trace as a scene, for the diagnosis that live runs get.
#pragma once

#include "replay/recorded/stuck_device.h"

namespace hsareplay::replay {

// The threads that are inside a call or a callback, or that keep polling. The one that got stuck first is
// first.
std::vector<trace::Scene::Thread> stuckThreads(const RecordedState& state, const trace::Summary& summary);

// `kernels` is what the system says of the process's threads, if the process is still there.
trace::Scene sceneAtEnd(const RecordedState& state, const trace::Summary& summary,
                        const std::vector<trace::HostThread>& kernels);

}  // namespace hsareplay::replay
