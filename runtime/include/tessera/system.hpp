// Services of the operating system that the runtime and programs built on it both need.
#pragma once

#include <cstddef>
#include <cstdio>
#include <string>
#include <string_view>

namespace tessera {

/// The library's version, as in "1.0.0".
std::string_view version();

/// The most memory that this process can have: the machine's, or less under a cgroup or an rlimit.
std::size_t memory_limit();

/// Throws an `Error` with both figures if `what` needs more than `memory_limit()`. A `double`, so
/// that a product of sizes cannot overflow.
void require_memory(double bytes, std::string_view what);

/// "512 B", "1.5 GiB".
std::string format_bytes(double bytes);

/// A file that appears whole or not at all. Until `commit`, what was at the path stays as it was.
/// Symbolic links are followed and permissions kept. A pipe or a device is written directly.
class AtomicFile {
 public:
  /// Throws an `Error` that names the path if the file cannot be made.
  explicit AtomicFile(std::string path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(std::string_view bytes);
  void commit();
  /// The file that `commit` replaces, after symbolic links. Empty if it is written directly.
  [[nodiscard]] const std::string& place() const { return place_; }

 private:
  std::string path_;
  std::string place_;
  std::string temporary_;  ///< Empty if the file is written directly.
  std::FILE* file_ = nullptr;
};

/// Opens the module `tessera/libtessera_NAME.so` beside the library, for good, and returns a symbol
/// of it. Throws an `Error` that says why if it cannot.
void* module_symbol(std::string_view name, const char* symbol);

}  // namespace tessera
