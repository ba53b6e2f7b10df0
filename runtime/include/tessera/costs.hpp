// The file in which a machine's run times and link speeds are kept from one run to the next.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tessera {

/// How long the tasks of one name take on data of one size, on one kind of worker.
struct KernelTime {
  static constexpr int full_trust = 64;

  std::string kernel{};
  std::string kind{};      ///< "cpu", "cuda"
  std::string hardware{};  ///< `WorkerInfo::description`. A runtime uses only its own hardware's.
  std::size_t bytes = 0;   ///< `Task::bytes`.
  double seconds = 0;      ///< For a cost hint of 1.
  std::uint64_t samples = 1;
  /// How many such tasks may still run on other kinds before this time has to be measured again.
  int trust = full_trust;
  std::int64_t measured_at = 0;  ///< In milliseconds since 1970.
};

/// One direction between the host's memory and a device's.
struct LinkSpeed {
  std::string from{};  ///< `Memory::name`: "host", "cuda0".
  std::string to{};
  std::string hardware{};  ///< The device's description.
  double bytes_per_second = 0;
  double latency = 0;  ///< In seconds.
};

struct Costs {
  std::vector<KernelTime> times{};
  std::vector<LinkSpeed> links{};

  /// The stored seconds, or else a regression over the nearest sizes. Nothing if there are none, or
  /// all are too far off. It searches every time, so keep the answer.
  [[nodiscard]] std::optional<double> time(std::string_view kernel, std::string_view kind,
                                           std::size_t bytes) const;
};

/// This machine's file, which need not exist. Empty if the user has no cache folder. With
/// `cache_home`, the file of a program that has that folder as its XDG_CACHE_HOME.
std::string costs_file(const std::string& cache_home = "");

/// Throws an `Error` that names the file and the cause if it is missing, damaged or too new.
Costs read_costs(const std::string& path);
/// Replaces the file, and makes its folder if need be.
void write_costs(const std::string& path, const Costs& costs);
/// Adds to the file, in turn with other processes. The later of two measurements stays, and the
/// oldest go when the file is full. Throws for a newer version's file, or one of another sort.
void merge_costs(const std::string& path, const Costs& costs);

struct Calibration {
  std::vector<LinkSpeed> links{};
  std::vector<std::string> notes{};  ///< Why a kind of device is not there.
};

/// Times copies to and from each device. `devices` is as in `Options::devices`. Stores nothing.
Calibration measure_links(const std::string& devices = "");

}  // namespace tessera
