// The bundled policies.
#pragma once

#include <memory>
#include <tessera/scheduler.hpp>

namespace tessera::policies {

std::unique_ptr<Scheduler> make_auto();
std::unique_ptr<Scheduler> make_heft();
std::unique_ptr<Scheduler> make_static();
std::unique_ptr<Scheduler> make_ws();

}  // namespace tessera::policies
