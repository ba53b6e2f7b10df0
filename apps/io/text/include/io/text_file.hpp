// A whole text file in memory, and errors that say where in it they are.
#pragma once

#include <string>
#include <string_view>

namespace tessera::io {

class TextFile {
 public:
  /// Reads a file or a pipe. Throws an `Error` that names it if it cannot be read, is not text, or
  /// does not fit in memory.
  explicit TextFile(std::string path);
  /// Text that is already in memory. `name` stands for the path in errors.
  TextFile(std::string name, std::string text);

  [[nodiscard]] const std::string& name() const { return name_; }
  /// Without a byte order mark. It holds no zero byte, and one follows it.
  [[nodiscard]] std::string_view text() const;

  /// Throws `Error("name:line: cause")`. `where` points into `text()` or at its end, so a reader
  /// need not count lines.
  [[noreturn]] void fail(const char* where, std::string_view cause) const;

 private:
  std::string name_;
  std::string bytes_;
};

/// Takes the first line off `rest` and returns it without its end, which is LF, CRLF or CR.
std::string_view take_line(std::string_view& rest);

/// A piece of a file for a message: in quotes, cut short, with unprintable bytes escaped.
std::string excerpt(std::string_view text);

}  // namespace tessera::io
