// Usage: stepper CODE_OBJECT ENOUGH [WIDE_STEP]
// With ENOUGH as "gpus", it prints the number of GPUs and HIP's switches before it takes its steps.
#include <string>

#include "tests/playback_verbs/stepper.h"

namespace {

void printSurroundings() {
  OK(hsa_init());
  int agents = 0;
  OK(hsa_iterate_agents(
      [](hsa_agent_t, void* count) { return ++*static_cast<int*>(count), HSA_STATUS_SUCCESS; }, &agents));
  std::printf("gpus=%d", agents - 1);
  for (const char* name :
       {"HIP_VISIBLE_DEVICES", "HIP_LAUNCH_BLOCKING", "ROC_ENABLE_LARGE_BAR", "ROCR_VISIBLE_DEVICES"}) {
    if (const char* value = std::getenv(name)) std::printf(" %s=%s", name, value);
  }
  std::printf("\n");
}

}  // namespace

int main(int count, char** words) {
  EXPECT(count >= 3);
  const bool showsSurroundings = std::string(words[2]) == "gpus";
  if (showsSurroundings) printSurroundings();
  for (const int number : client::stepUntil(showsSurroundings ? 1 : std::stoi(words[2]), words[1],
                                            count > 3 ? std::stoul(words[3]) : 0))
    std::printf("%d\n", number);
}
