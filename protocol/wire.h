#pragma once

#include "protocol/process_result.h"
#include "protocol/script.h"
