#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <io/binary_file.hpp>
#include <io/cannot_read.hpp>
#include <system_error>
#include <tessera/error.hpp>
#include <tessera/system.hpp>

namespace tessera::io {
namespace {

constexpr std::size_t bytes_a_piece = std::size_t{1} << 20U;

}  // namespace

BinaryFile::BinaryFile(std::string path)
    : name_(std::move(path)), file_(std::fopen(name_.c_str(), "rb")) {
  if (!file_) cannot_read(name_);
  std::error_code is_a_pipe;
  const std::uint64_t size = std::filesystem::file_size(name_, is_a_pipe);
  if (!is_a_pipe) length_ = size;
}

void BinaryFile::read(std::uint64_t count, std::size_t element_bytes, std::string_view what,
                      const std::function<void*(std::size_t)>& resize) {
  const auto ends_at = [&](std::uint64_t end) {
    fail(end, fmt::format("the file ends before all of {}", what));
  };
  if (length_ && count > (*length_ - position_) / element_bytes) ends_at(*length_);
  for (std::uint64_t done = 0; done < count;) {
    // For a pipe, the room doubles as the bytes come.
    const std::uint64_t goal = length_ ? count : std::min(count, 2 * done + bytes_a_piece);
    if (goal > bytes_a_piece) {
      require_memory(static_cast<double>(goal) * static_cast<double>(element_bytes),
                     "reading " + name_);
    }
    char* first = static_cast<char*>(resize(goal)) + done * element_bytes;
    const std::size_t wanted = (goal - done) * element_bytes;
    const std::size_t got = std::fread(first, 1, wanted, file_.get());
    position_ += got;
    if (std::ferror(file_.get()) != 0) cannot_read(name_);
    if (got < wanted) ends_at(position_);
    done = goal;
  }
}

std::vector<float> BinaryFile::finite_floats(std::uint64_t count, std::string_view what) {
  const std::uint64_t start = position_;
  std::vector<float> values = array<float>(count, what);
  const auto bad = std::ranges::find_if(values, [](float value) { return !std::isfinite(value); });
  if (bad == values.end()) return values;
  const auto index = static_cast<std::uint64_t>(bad - values.begin());
  fail(start + index * sizeof(float),
       fmt::format("value {} of {} is {}, and must be finite", index, what, *bad));
}

void BinaryFile::append_rest(std::string& bytes) {
  for (std::size_t got = bytes_a_piece; got == bytes_a_piece; position_ += got) {
    const std::size_t size = bytes.size();
    require_memory(3 * static_cast<double>(size), "reading " + name_);  // As the string grows.
    bytes.resize(size + bytes_a_piece);
    got = std::fread(&bytes[size], 1, bytes_a_piece, file_.get());
    if (std::ferror(file_.get()) != 0) cannot_read(name_);
    bytes.resize(size + got);
  }
}

void BinaryFile::expect_rest(double bytes, std::string_view claim) const {
  if (!length_ || static_cast<double>(*length_ - position_) == bytes) return;
  fail(position_, fmt::format("{}, so {:.0f} bytes should follow, but {} do", claim, bytes,
                              *length_ - position_));
}

void BinaryFile::finish() {
  if (std::fgetc(file_.get()) != EOF) fail(position_, "the file goes on after its data");
}

void BinaryFile::fail(std::uint64_t position, std::string_view cause) const {
  throw Error(fmt::format("{}: byte {}: {}", name_, position, cause));
}

void write_bytes(std::span<const std::byte> bytes, const WriteBytes& write) {
  const std::string_view all(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  for (std::size_t at = 0; at < all.size(); at += bytes_a_piece)
    write(all.substr(at, bytes_a_piece));
}

}  // namespace tessera::io
