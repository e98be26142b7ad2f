// What the simulated GPU does for the stepper. SECOND_STEP makes the second launch hang or fault.
#include <hsareplay/host_kernels.h>

#include <cstdlib>
#include <string_view>

HSAREPLAY_KERNEL(store_one) {
  const char* value = std::getenv("SECOND_STEP");
  const std::string_view trouble = value != nullptr && launch->number == 2 ? value : "";
  if (trouble == "hang") return hsareplay_never_finish(launch);
  if (trouble == "fault") return hsareplay_fault(launch, reinterpret_cast<void*>(0x7000));
  const char* rank = std::getenv("RANK");
  *HSAREPLAY_POINTER(launch, 0, int) =
      static_cast<int>(launch->number) * (rank != nullptr && *rank == '1' ? 11 : 7);
}
