// One NVIDIA GPU as a `Device`.
#pragma once

#include <cuda_runtime_api.h>

#include <memory>
#include <tessera/driver.hpp>

namespace tessera::drivers {

/// `number` is CUDA's. No context is made until the device is used.
std::unique_ptr<Device> make_cuda_device(int number, const cudaDeviceProp& properties);

}  // namespace tessera::drivers
