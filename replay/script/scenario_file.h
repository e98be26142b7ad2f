#pragma once

#include "mock_hsa/script.h"

namespace hsareplay::replay {

// A TOML file of [[kernel]] tables; docs/faults.md lists their keys. Throws Error, with the file and line.
std::vector<mock::KernelRule> readScenario(const std::string& path);

}  // namespace hsareplay::replay
