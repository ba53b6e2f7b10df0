#include "file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <tessera/system.hpp>

#include "manifest.hpp"

namespace tessera::detail::checkpoint {
namespace {

[[noreturn]] void cannot(std::string_view verb, const Path& path, int error) {
  throw CheckpointError(fmt::format("cannot {} the checkpoint at {}: {}", verb, path.string(),
                                    std::generic_category().message(error)));
}

}  // namespace

File::File(Path path, Use use) : path_(std::move(path)), use_(use) {
  if (std::error_code unknown; use == Use::read && !is_regular_file(path_, unknown) &&
                               unknown != std::errc::permission_denied) {
    damaged(path_.string(), "is missing");
  }
  const int flags = use == Use::create ? O_WRONLY | O_CREAT | O_EXCL : O_RDONLY;
  descriptor_ = open(path_.c_str(), flags | O_CLOEXEC, DEFFILEMODE);
  if (descriptor_ < 0) fail();
}

File::~File() { close(descriptor_); }

void File::fail() const { cannot(use_ == Use::read ? "read" : "write", path_, errno); }

std::uint64_t File::size() const {
  struct stat status{};
  if (fstat(descriptor_, &status) != 0) fail();
  return status.st_size;
}

void File::read(std::uint64_t offset, void* to, std::size_t bytes) const {
  for (std::size_t done = 0; done < bytes;) {
    const ssize_t count = pread(descriptor_, static_cast<char*>(to) + done, bytes - done,
                                static_cast<off_t>(offset + done));
    if (count == 0) damaged(path_.string(), "is cut short");
    if (count < 0 && errno != EINTR) fail();
    if (count > 0) done += count;
  }
}

std::string File::read(std::uint64_t offset, std::size_t bytes) const {
  if (offset + bytes > size()) damaged(path_.string(), "is cut short");
  require_memory(static_cast<double>(bytes), "reading " + path_.string());
  std::string contents(bytes, '\0');
  read(offset, contents.data(), bytes);
  return contents;
}

void File::append(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor_, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) fail();
    if (count > 0) bytes.remove_prefix(count);
  }
}

void File::sync() const {
  // Some file systems have no way to do that for a folder.
  if (fsync(descriptor_) != 0 && (use_ != Use::folder || errno != EINVAL)) fail();
}

bool File::try_lock() const {
  return flock(descriptor_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

void publish(const Path& path, const Path& draft, std::string_view bytes) {
  const File file(draft, File::Use::create);
  file.append(bytes);
  file.sync();
  const File folder(path.parent_path(), File::Use::folder);
  folder.sync();  // The files that this one speaks of come first.
  if (std::rename(draft.c_str(), path.c_str()) != 0) cannot("write", path, errno);
  folder.sync();
}

void make_folder(const Path& path) {
  std::error_code error;
  create_directories(path, error);
  if (error) cannot("write", path, error.value());
  if (access(path.c_str(), W_OK | X_OK) != 0) cannot("write", path, errno);
}

}  // namespace tessera::detail::checkpoint
