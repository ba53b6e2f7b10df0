// A device's context and the programs built in it, which last from one runtime to the next.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <tessera/opencl.hpp>
#include <tuple>

#include "api.hpp"

namespace tessera::drivers::cl {

/// Any thread may call it.
class Programs {
 public:
  /// The process's own for the device.
  static std::shared_ptr<Programs> of(cl_device_id device);
  explicit Programs(cl_device_id device);
  /// The device was lost, so the next runtime gets a new context.
  void abandon() const;

  [[nodiscard]] cl_device_id device() const { return device_; }
  [[nodiscard]] cl_context context() const { return context_.get(); }
  /// The kernel's program: from memory, from the user's cache, or from the compiler. Throws a
  /// `DeviceError` with the compiler's log if it does not build.
  cl_program find(const OpenclKernel& kernel);

 private:
  struct Built {
    OwnedProgram program{};
    std::string complaint{};  ///< If there is no program.
  };

  [[nodiscard]] Built build(const std::string& source, const std::string& options) const;
  [[nodiscard]] OwnedProgram from_binary(std::string_view binary, const std::string& options) const;

  cl_device_id device_;
  OwnedContext context_;
  std::mutex mutex_;
  /// By options and source. Guarded by `mutex_`.
  std::map<std::tuple<std::string, std::string>, Built, std::less<>> built_;
};

}  // namespace tessera::drivers::cl
