// A regular file is written beside its place, then renamed into it. Pipes,
// devices and open descriptors such as /dev/stdout cannot be replaced, so they are written
// directly.
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <random>
#include <system_error>
#include <tessera/error.hpp>
#include <tessera/system.hpp>
#include <tuple>
#include <utility>

namespace tessera {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void cannot_write(const std::string& path, int error) {
  throw Error(fmt::format("cannot write {}: {}", path, std::generic_category().message(error)));
}

constexpr const char* descriptors = "/proc/self/fd";

bool is_open_descriptor(const fs::path& path) {
  std::error_code ignored;
  return fs::equivalent(path.parent_path(), descriptors, ignored);
}

/// Where symbolic links lead, even if nothing is there yet. Absolute, in case the working folder
/// changes before the commit.
fs::path follow_links(const std::string& path) {
  constexpr int most_links = 40;  // The kernel's own limit.
  std::error_code error;
  fs::path place = fs::absolute(path, error);
  if (error) cannot_write(path, ENOENT);
  for (int links = 0; fs::is_symlink(place, error) && !is_open_descriptor(place); ++links) {
    if (links == most_links) cannot_write(path, ELOOP);
    place = place.parent_path() / fs::read_symlink(place, error);
  }
  return place;
}

/// Where the system allows it, the file has no name until the commit, so that not even a crash
/// leaves it behind.
int create_temporary(const fs::path& name, mode_t mode) {
  if (access(descriptors, X_OK) == 0) {
    const int unnamed = open(name.parent_path().c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, mode);
    if (unnamed >= 0) return unnamed;
  }
  return open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
}

}  // namespace

AtomicFile::AtomicFile(std::string path) : path_(std::move(path)) {
  const fs::path place = follow_links(path_);
  struct stat old{};
  const bool exists = stat(place.c_str(), &old) == 0;
  if (!exists && errno != ENOENT) cannot_write(path_, errno);

  int descriptor = -1;
  if (exists && is_open_descriptor(place)) {
    // A copy shares the position, so `>> log` appends and later output follows this.
    descriptor = fcntl(std::stoi(place.filename()), F_DUPFD_CLOEXEC, 0);
  } else if (exists && !S_ISREG(old.st_mode)) {
    descriptor = open(place.c_str(), O_WRONLY | O_CLOEXEC);
  } else {
    // Renaming would get round a file's protection against writing.
    if (exists && access(place.c_str(), W_OK) != 0) cannot_write(path_, errno);
    place_ = place;
    temporary_ = place.parent_path() / fmt::format(".tessera-{:08x}.tmp", std::random_device{}());
    descriptor = create_temporary(temporary_, exists ? S_IRUSR | S_IWUSR : DEFFILEMODE);
    if (descriptor >= 0 && exists) {
      // Only root may keep another user's ownership. Others can still keep a group of theirs.
      std::ignore = fchown(descriptor, geteuid() == 0 ? old.st_uid : geteuid(), old.st_gid);
      fchmod(descriptor, old.st_mode & ACCESSPERMS);
    }
  }
  if (descriptor < 0) cannot_write(path_, errno);
  file_ = fdopen(descriptor, "wb");
  if (file_ == nullptr) {
    const int error = errno;
    close(descriptor);
    if (!temporary_.empty()) unlink(temporary_.c_str());
    cannot_write(path_, error);
  }
}

AtomicFile::~AtomicFile() {
  if (file_ != nullptr) std::fclose(file_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void AtomicFile::write(std::string_view bytes) {
  if (file_ == nullptr) cannot_write(path_, EBADF);
  if (bytes.empty()) return;
  if (std::fwrite(bytes.data(), 1, bytes.size(), file_) != bytes.size()) cannot_write(path_, errno);
}

void AtomicFile::commit() {
  if (file_ == nullptr) cannot_write(path_, EBADF);
  if (std::ferror(file_) != 0) cannot_write(path_, EIO);
  if (!temporary_.empty() && access(temporary_.c_str(), F_OK) != 0) {
    const std::string unnamed = fmt::format("{}/{}", descriptors, fileno(file_));
    if (linkat(AT_FDCWD, unnamed.c_str(), AT_FDCWD, temporary_.c_str(), AT_SYMLINK_FOLLOW) != 0) {
      cannot_write(path_, errno);
    }
  }
  if (std::fclose(std::exchange(file_, nullptr)) != 0) cannot_write(path_, errno);
  if (temporary_.empty()) return;
  if (std::rename(temporary_.c_str(), place_.c_str()) != 0) cannot_write(path_, errno);
  temporary_.clear();
}

}  // namespace tessera
