// Tessera's folder in the user's cache, which any number of processes share.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>

namespace tessera::detail {

/// `tessera` in `cache_home`, or else in XDG_CACHE_HOME or ~/.cache. It need not exist. Empty if
/// the user has no home.
std::string cache_folder(const std::string& cache_home = "");

/// The one clock that processes on different machines share.
inline std::int64_t milliseconds_since_1970() {
  return std::chrono::system_clock::now().time_since_epoch() / std::chrono::milliseconds(1);
}

/// Throws an `Error` that names the path unless it is a regular file of at most `most_bytes`.
std::string read_whole_file(const std::string& path, std::size_t most_bytes);

/// Removes the oldest files of a full folder, but none that another process may be about to load.
void prune_cache(const std::string& folder);

/// Gives one process or thread at a time its turn with a file, which the holder may replace by
/// renaming. The system ends the turn if the holder dies.
class FileLock {
 public:
  /// Makes the file and its folder if they are missing. Throws an `Error` if it cannot, or if the
  /// turn does not come within `patience`.
  FileLock(const std::string& path, std::chrono::seconds patience);
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;
  ~FileLock();

 private:
  int descriptor_ = -1;
};

}  // namespace tessera::detail
