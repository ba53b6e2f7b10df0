// The one place that names the bundled policies and drivers.
#include <fmt/core.h>

#include <tessera/system.hpp>

#include "policies.hpp"
#include "processors.hpp"
#include "registry.hpp"

namespace tessera::detail {
namespace {

DriverInfo in_module(Kind kind) {
  return {kind, true, [kind] {
            Discovery found;
            try {
              reinterpret_cast<decltype(&tessera_discover)>(
                  module_symbol(kind.name, "tessera_discover"))(&found);
            } catch (const Error& error) {
              found.note = fmt::format("this build has no {} driver: {}", kind.name, error.what());
            }
            return found;
          }};
}

}  // namespace

std::vector<SchedulerInfo> bundled_schedulers() {
  return {
      {"auto", "ws for tasks that only cores can run, heft for those that a device can",
       policies::make_auto},
      {"ws", "Work stealing, nearest cache first, with priorities", policies::make_ws},
      {"heft", "Earliest finish, from run and transfer times that it learns as it goes",
       policies::make_heft},
      {"static", "Owner computes: static:block, static:cyclic, or the program's mapping",
       policies::make_static},
  };
}

std::vector<DriverInfo> bundled_drivers() { return {in_module(cuda)}; }

std::unique_ptr<Processors> bundled_processors() { return drivers::make_processors(); }

}  // namespace tessera::detail
