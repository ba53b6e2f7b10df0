#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <tessera/detail/user_cache.hpp>
#include <tessera/error.hpp>
#include <tessera/system.hpp>
#include <thread>
#include <vector>

namespace tessera::detail {
namespace {

namespace fs = std::filesystem;

std::string last_error() { return std::generic_category().message(errno); }

bool is_at(int descriptor, const std::string& path) {
  struct stat opened{};
  struct stat named{};
  return fstat(descriptor, &opened) == 0 && stat(path.c_str(), &named) == 0 &&
         opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
}

}  // namespace

std::string cache_folder(const std::string& cache_home) {
  if (!cache_home.empty()) return cache_home + "/tessera";
  // The XDG specification says to ignore a relative path.
  const auto absolute = [](const char* name) -> std::string {
    const char* value = secure_getenv(name);
    return value != nullptr && value[0] == '/' ? value : "";
  };
  if (const std::string cache = absolute("XDG_CACHE_HOME"); !cache.empty())
    return cache + "/tessera";
  const std::string home = absolute("HOME");
  return home.empty() ? "" : home + "/.cache/tessera";
}

std::string read_whole_file(const std::string& path, std::size_t most_bytes) {
  const auto cannot_read = [&](const std::string& why) {
    return Error(fmt::format("cannot read {}: {}", path, why));
  };
  std::error_code error;
  if (!fs::is_regular_file(path, error))
    throw cannot_read(error ? error.message() : "it is not a regular file");
  // The size is that of the file that was opened, as another may take its name at any time.
  std::ifstream file(path, std::ios::binary | std::ios::ate);
  if (!file) throw cannot_read(last_error());
  const auto size = static_cast<std::size_t>(file.tellg());
  if (size > most_bytes)
    throw cannot_read("it is larger than " + format_bytes(static_cast<double>(most_bytes)));
  std::string bytes(size, '\0');
  file.seekg(0).read(bytes.data(), std::ssize(bytes));
  bytes.resize(file.gcount());
  return bytes;
}

void prune_cache(const std::string& folder) {
  constexpr std::size_t most_cached_files = 200;
  std::error_code ignored;
  std::vector<std::pair<fs::file_time_type, std::string>> files;
  for (const fs::directory_entry& file : fs::directory_iterator(folder, ignored))
    files.emplace_back(file.last_write_time(ignored), file.path());
  std::ranges::sort(files, std::greater{});
  const auto in_use_since = fs::file_time_type::clock::now() - std::chrono::hours(24);
  for (std::size_t i = most_cached_files; i < files.size(); ++i) {
    if (files[i].first < in_use_since) fs::remove_all(files[i].second, ignored);
  }
}

FileLock::FileLock(const std::string& path, std::chrono::seconds patience) {
  std::error_code error;
  fs::create_directories(fs::path(path).parent_path(), error);
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (std::chrono::steady_clock::now() < deadline) {
    descriptor_ = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NONBLOCK, DEFFILEMODE);
    if (descriptor_ < 0)
      throw Error(fmt::format("cannot write {}: {}", path, error ? error.message() : last_error()));
    // On a file system with no locks everybody goes ahead, and renaming still keeps files whole.
    const bool has_turn = flock(descriptor_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
    if (has_turn && is_at(descriptor_, path)) return;
    close(descriptor_);
    std::this_thread::sleep_for(std::chrono::milliseconds(3));
  }
  throw Error(fmt::format("cannot write {}: another process has kept it locked for {} s", path,
                          patience.count()));
}

FileLock::~FileLock() {
  // Closing would not be enough if a child that was forked meanwhile still has the descriptor.
  flock(descriptor_, LOCK_UN);
  close(descriptor_);
}

}  // namespace tessera::detail
