// Prints what each of the CUDA driver's routes costs on the first GPU.
#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "cuda_module.hpp"

namespace {

using tessera::clock_now;
using tessera::Copy;
using tessera::Device;
using tessera::Direction;
using tessera::testing::finish;

/// Queues `work` many times on stream 0, and prints the time of one, in the call and in all.
void measure(Device& device, std::string_view name, std::size_t bytes, const auto& work) {
  const auto times = std::clamp<std::size_t>((std::size_t{1} << 30U) / (bytes + 1), 4, 200);
  work();
  finish(device, 0);
  const std::int64_t start = clock_now();
  for (std::size_t i = 0; i < times; ++i) work();
  const double queued = static_cast<double>(clock_now() - start) / times;
  finish(device, 0);
  const double done = static_cast<double>(clock_now() - start) / times;
  fmt::print("{:<40}{:>10.2f} us to queue{:>10.2f} us in all{:>9.1f} GB/s\n", name, queued / 1e3,
             done / 1e3, bytes / done);
}

void measure_copies(Device& device, std::string_view name, Direction direction,
                    const std::vector<Copy>& copies) {
  std::size_t bytes = 0;
  for (const Copy& copy : copies) bytes += copy.row_bytes * copy.rows * copy.planes;
  measure(device, name, bytes, [&] { device.copy(0, direction, copies); });
}

/// A square tile of a periodic grid, gathered with a halo of one cell.
std::vector<Copy> halo_gather(std::byte* to, std::byte* from, std::size_t side, std::size_t cell) {
  struct Run {
    std::size_t to, from, cells;
  };
  const std::vector<Run> runs{{0, side - 1, 1}, {1, 0, side}, {side + 1, 0, 1}};
  std::vector<Copy> copies;
  for (const Run y : runs) {
    for (const Run x : runs) {
      copies.push_back({.to = {to + (((y.to * (side + 2)) + x.to) * cell), (side + 2) * cell},
                        .from = {from + (((y.from * side) + x.from) * cell), side * cell},
                        .row_bytes = x.cells * cell,
                        .rows = y.cells});
    }
  }
  return copies;
}

void measure_link(Device& device, std::string_view kind, std::byte* memory, std::byte* host) {
  constexpr std::size_t pitch = 64 << 10;
  for (const auto& [row, rows] : std::vector<std::pair<std::size_t, std::size_t>>{
           {8, 1}, {8, 4096}, {256, 4096}, {512, 4096}, {16 << 10, 2048}, {pitch, 4096}}) {
    const Copy in{{memory, row}, {host, pitch}, row, rows};
    const std::string shape = fmt::format("{}, {} rows of {} B", kind, rows, row);
    measure_copies(device, shape + ", in", Direction::to_device, {in});
    measure_copies(device, shape + ", out", Direction::to_host, {{in.from, in.to, row, rows}});
  }
}

}  // namespace

int main() {
  const tessera::Discovery found = tessera::testing::discover_cuda();
  if (found.devices.empty()) {
    fmt::print("{}\n", found.note);
    return 1;
  }
  Device& device = *found.devices[0];
  const std::int64_t start = clock_now();
  finish(device, 0);
  fmt::print("{}, started in {:.0f} ms\n", device.info().description, (clock_now() - start) / 1e6);

  constexpr std::size_t bytes = std::size_t{256} << 20U;
  std::byte* from = device.allocate(bytes);
  std::byte* to = device.allocate(bytes);
  if (from == nullptr || to == nullptr) {
    fmt::print("The GPU has too little free memory.\n");
    return 1;
  }
  measure(device, "allocate and release", 0, [&] { device.release(device.allocate(64), 64); });
  measure(device, "empty task", 0, [&] { device.launch(0, [](void*) {}); });
  measure(device, "record an event and await it", 0, [&] { finish(device, 0); });
  measure_copies(device, "within, one row", Direction::within_device, {{{to}, {from}, bytes}});
  for (const std::size_t cell : {8, 4, 1}) {
    for (const std::size_t side : {256, 4096}) {
      measure_copies(device, fmt::format("halo gather, {0} x {0} cells of {1} B", side, cell),
                     Direction::within_device, halo_gather(to, from, side, cell));
    }
  }
  std::vector<std::byte> host(bytes);
  measure_link(device, "pageable", to, host.data());
  device.pin(host.data(), bytes);
  measure_link(device, "pinned", to, host.data());
  device.unpin(host.data());
}
