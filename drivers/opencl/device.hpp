// An OpenCL device as the runtime sees it.
#pragma once

#include <memory>
#include <tessera/driver.hpp>

#include "api.hpp"

namespace tessera::drivers::cl {

std::unique_ptr<Device> make_device(int number, cl_device_id device);

}  // namespace tessera::drivers::cl
