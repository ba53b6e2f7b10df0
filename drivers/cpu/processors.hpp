// The driver for the host's processors.
#pragma once

#include <memory>
#include <tessera/driver.hpp>

namespace tessera::drivers {

/// The processors that the calling thread may use now.
std::unique_ptr<Processors> make_processors();

}  // namespace tessera::drivers
