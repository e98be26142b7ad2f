// Usage: hsa_scenario CODE_OBJECT SCENARIO [ARGUMENT]
#include "scenario.h"

int main(int argc, char** argv) {
  using namespace client;
  Scenarios all;
  for (Scenarios part : {profiledScenarios(), queueScenarios(), signalScenarios(), resourceScenarios(),
                         stuckScenarios(), troubleScenarios()})
    all.merge(part);
  EXPECT(argc >= 3 && all.contains(argv[2]));
  start();
  all[argv[2]](loadCode(argv[1]), argc > 3 ? argv[3] : "");
  OK(hsa_shut_down());
  puts("PASS");
}
