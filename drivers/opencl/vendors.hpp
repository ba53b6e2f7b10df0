// What a runtime that was asked for no device does about OpenCL.
#pragma once

#include <string>
#include <tessera/driver.hpp>

namespace tessera::drivers {

/// A sentence if the names of the installed platforms show that none has a GPU to add, or else
/// nothing. OpenCL's first call loads every platform, and PoCL brings LLVM, so this calls none.
std::string why_opencl_adds_no_gpu(bool cuda_in_use);

}  // namespace tessera::drivers

/// The module's second entry point. It finds only GPUs and accelerators, and each of them once.
extern "C" __attribute__((visibility("default"))) void tessera_discover_gpus(
    tessera::Discovery* found, bool cuda_in_use);
