// The users' header, without the definitions that make a library of host kernels.
#pragma once

#define HSAREPLAY_HOST_KERNELS_NO_LIST
#include "rocm/host_kernels/include/hsareplay/host_kernels.h"
