#pragma once

#include <cerrno>
#include <string>
#include <system_error>
#include <tessera/error.hpp>

namespace tessera::io {

/// After a call of the system's has failed and set `errno`.
[[noreturn]] inline void cannot_read(const std::string& path) {
  const std::string cause = std::generic_category().message(errno);
  throw Error("cannot read " + path + ": " + cause);
}

}  // namespace tessera::io
