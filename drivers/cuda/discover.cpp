// The module's entry point: finds the GPUs, or says why there are none.
#include <fmt/format.h>

#include <cstdlib>
#include <string>

#include "device.hpp"

namespace tessera::drivers {
namespace {

/// The oldest compute capability that CUDA 13 compiles for, times ten.
constexpr int oldest_capability = 75;

std::string version_text(int version) {
  return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

std::string explain(cudaError_t status, bool filtered) {
  int driver = 0;
  cudaDriverGetVersion(&driver);
  if (driver == 0) return "No NVIDIA driver is installed.";
  if (status == cudaErrorInsufficientDriver) {
    return fmt::format("The NVIDIA driver supports CUDA {}, and this build needs {}; update it.",
                       version_text(driver), version_text(CUDART_VERSION / 1000 * 1000));
  }
  if (status == cudaErrorNoDevice || status == cudaSuccess) {
    return filtered ? "CUDA_VISIBLE_DEVICES names no GPU of this machine."
                    : "The NVIDIA driver found no GPU.";
  }
  return fmt::format("CUDA did not start: {}.", cudaGetErrorString(status));
}

/// Adds the device, or else makes the note say why not.
void consider(int number, Discovery& found) {
  cudaDeviceProp properties{};
  int mode = cudaComputeModeDefault;
  cudaDeviceGetAttribute(&mode, cudaDevAttrComputeMode, number);
  if (const cudaError_t status = cudaGetDeviceProperties(&properties, number)) {
    found.note = fmt::format("cuda{} does not answer: {}.", number, cudaGetErrorString(status));
  } else if ((properties.major * 10) + properties.minor < oldest_capability) {
    found.note = fmt::format("cuda{} ({}) is older than compute capability {}.", number,
                             std::string(properties.name), oldest_capability / 10.0);
  } else if (mode == cudaComputeModeProhibited) {
    found.note = fmt::format("The compute mode of cuda{} prohibits its use.", number);
  } else {
    found.devices.push_back(make_cuda_device(number, properties));
  }
}

Discovery discover() {
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");  // NOLINT(concurrency-mt-unsafe)
  // Answered without starting NVIDIA's driver, which is slow.
  if (visible != nullptr && *visible == '\0') return {.note = "CUDA_VISIBLE_DEVICES is empty."};
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status != cudaSuccess || count == 0) return {.note = explain(status, visible != nullptr)};
  Discovery found;
  for (int number = 0; number < count; ++number) consider(number, found);
  return found;
}

}  // namespace
}  // namespace tessera::drivers

void tessera_discover(tessera::Discovery* found) { *found = tessera::drivers::discover(); }
