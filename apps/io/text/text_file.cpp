#include <fmt/format.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <io/cannot_read.hpp>
#include <io/reserve.hpp>
#include <io/text_file.hpp>
#include <memory>
#include <system_error>
#include <tessera/error.hpp>
#include <tessera/system.hpp>
#include <vector>

namespace tessera::io {
namespace {

// Small enough to stay in cache, and for a file that is not text to be refused at once.
constexpr std::size_t bytes_a_read = std::size_t{1} << 16U;

struct Close {
  void operator()(std::FILE* file) const { std::fclose(file); }
};

}  // namespace

void expect_to_fill(void* start, std::size_t bytes) {
  constexpr std::size_t huge_page = std::size_t{2} << 20U;
  const std::size_t before = -reinterpret_cast<std::uintptr_t>(start) % huge_page;
  if (bytes < before + huge_page) return;
  madvise(static_cast<char*>(start) + before, (bytes - before) / huge_page * huge_page,
          MADV_HUGEPAGE);
}

TextFile::TextFile(std::string path) : name_(std::move(path)) {
  const std::unique_ptr<std::FILE, Close> file(std::fopen(name_.c_str(), "rb"));
  if (!file) cannot_read(name_);
  std::error_code is_a_pipe;
  const std::size_t size = std::filesystem::file_size(name_, is_a_pipe);
  std::vector<char> piece(bytes_a_read);
  while (const std::size_t count = std::fread(piece.data(), 1, piece.size(), file.get())) {
    if (bytes_.size() + count > bytes_.capacity()) {
      const std::size_t room = std::max(is_a_pipe ? 0 : size, 2 * bytes_.size() + count);
      require_memory(static_cast<double>(room + bytes_.size()), "reading " + name_);
      reserve_to_fill(bytes_, room);
    }
    bytes_.append(piece.data(), count);
    if (const auto zero = bytes_.find('\0', bytes_.size() - count); zero != std::string::npos) {
      fail(&bytes_[zero], "this is not plain text; is it compressed, or saved as UTF-16?");
    }
  }
  if (std::ferror(file.get()) != 0) cannot_read(name_);
}

TextFile::TextFile(std::string name, std::string text)
    : name_(std::move(name)), bytes_(std::move(text)) {}

std::string_view TextFile::text() const {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  return std::string_view(bytes_).substr(
      bytes_.starts_with(byte_order_mark) ? byte_order_mark.size() : 0);
}

void TextFile::fail(const char* where, std::string_view cause) const {
  std::size_t line = 0;
  std::string_view rest = text();
  do {
    take_line(rest);
    ++line;
  } while (!rest.empty() && rest.data() <= where);
  throw Error(fmt::format("{}:{}: {}", name_, line, cause));
}

std::string_view take_line(std::string_view& rest) {
  // `find` is quick, but knows one character. So it looks at a piece at a time, or each line of a
  // file that has only the other would cost a pass over all of the rest.
  constexpr std::size_t piece_bytes = 256;
  std::size_t length = 0;
  for (std::size_t plain = piece_bytes; plain == piece_bytes; length += plain) {
    const std::string_view piece = rest.substr(length, piece_bytes);
    plain = std::min(piece.find('\n'), piece.size());
    plain = std::min(piece.substr(0, plain).find('\r'), plain);
  }
  const std::string_view line = rest.substr(0, length);
  rest.remove_prefix(line.size());
  if (rest.starts_with('\r')) rest.remove_prefix(1);
  if (rest.starts_with('\n')) rest.remove_prefix(1);
  return line;
}

std::string excerpt(std::string_view text) {
  constexpr std::size_t longest = 40;
  std::string shown = "'";
  for (const char c : text.substr(0, longest)) {
    const auto byte = static_cast<unsigned char>(c);
    shown += byte >= ' ' && byte <= '~' ? std::string(1, c) : fmt::format("\\x{:02x}", byte);
  }
  return shown + (text.size() > longest ? "...'" : "'");
}

}  // namespace tessera::io
