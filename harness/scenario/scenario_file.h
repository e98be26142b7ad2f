#pragma once

#include "protocol/script.h"

namespace hsareplay::harness {

// A TOML file of [[kernel]] tables; docs/faults.md lists their keys. Throws Error, with the file and line.
std::vector<protocol::KernelRule> readScenario(const std::string& path);

}  // namespace hsareplay::harness
