// Makes the kernels of this folder's programs compute on the simulated driver, so that recordings have
// results.
#include <utility>

#include "tests/playback/kernels.h"

namespace playback {
namespace {

template <class... Parameters, size_t... Index>
void callWithArguments(void (*kernel)(Parameters...), std::index_sequence<Index...> /*indices*/) {
  kernel(HSAREPLAY_VALUE(running, Index, Parameters)...);
}

template <class... Parameters>
void standIn(hsareplay_launch* launch, void (*kernel)(Parameters...)) {
  running = launch;
  callWithArguments(kernel, std::index_sequence_for<Parameters...>());
}

#define STAND_IN(name) \
  HSAREPLAY_KERNELS(name, "playback::" #name) { standIn(launch, name); }

STAND_IN(accumulate)
STAND_IN(awaitAnswer)
STAND_IN(noise)
STAND_IN(noiseAtComplement)
STAND_IN(noiseInEach)
STAND_IN(storeAndMark)
STAND_IN(noiseInUpperHalves)
STAND_IN(pick)
STAND_IN(post)
STAND_IN(postThroughVariable)
STAND_IN(reduce)
STAND_IN(relax)
STAND_IN(residual)
STAND_IN(setMailbox)
STAND_IN(sprinkle)
STAND_IN(stir)
STAND_IN(stirPadded)
STAND_IN(stirRange)
STAND_IN(stirTable)
STAND_IN(stumble)
STAND_IN(takeTicket)
STAND_IN(walk)

// The target regions of openmp_solver.c. The runtime's own argument comes first, and then the variables in
// the order of their first use.
HSAREPLAY_KERNELS(openMpRelax, "__omp_offloading_*_relax_l*") {
  running = launch;
  relax(HSAREPLAY_VALUE(launch, 1, double*), HSAREPLAY_VALUE(launch, 2, double*),
        static_cast<unsigned>(HSAREPLAY_VALUE(launch, 3, Word)));
}

HSAREPLAY_KERNELS(openMpResidual, "__omp_offloading_*_residual_l*") {
  running = launch;
  residual(HSAREPLAY_VALUE(launch, 2, double*), HSAREPLAY_VALUE(launch, 3, double*),
           HSAREPLAY_VALUE(launch, 4, double*), static_cast<unsigned>(HSAREPLAY_VALUE(launch, 1, Word)));
}

}  // namespace
}  // namespace playback
