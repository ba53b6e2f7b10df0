// Writes gigabytes of text, and turns names of any bytes into text that a format can hold.
#pragma once

#include <array>
#include <charconv>
#include <concepts>
#include <cstring>
#include <export/export.hpp>
#include <string>
#include <vector>

namespace tessera::exports {

/// A time, written without loss.
struct Seconds {
  Trace::Time nanoseconds;
};
struct Microseconds {
  Trace::Time nanoseconds;
};

class Text {
 public:
  explicit Text(const Sink& sink) : sink_(sink) {}

  /// Appends strings, characters, integers and times.
  template <class... Parts>
  void operator()(const Parts&... parts) {
    (add(parts), ...);
  }
  /// Hands the rest to the sink.
  void flush();

 private:
  // Small enough to be in the cache still when the system copies it.
  static constexpr std::size_t capacity = std::size_t{1} << 18U;
  static constexpr std::size_t longest_number = 32;

  [[gnu::always_inline]] void add(std::string_view text) {
    if (text.size() > capacity - size_) [[unlikely]] {
      flush();
      sink_(text);
      return;
    }
    size_ += text.copy(buffer_.data() + size_, text.size());
  }
  void add(char character) { add(std::string_view(&character, 1)); }
  void add(std::integral auto number) { add_integer(static_cast<std::int64_t>(number)); }
  void add(Seconds time) { add_decimal(time.nanoseconds, 9); }
  void add(Microseconds time) { add_decimal(time.nanoseconds, 3); }
  void add_integer(std::int64_t number);
  /// `number` over 10 to the power of `places`, which is 3 or 9.
  void add_decimal(std::int64_t number, int places);

  const Sink& sink_;
  std::vector<char> buffer_ = std::vector<char>(capacity);
  std::size_t size_ = 0;
};

// Each gives a whole string of its format, with the quotes. It is valid UTF-8: a byte that is not,
// and a control character that the format cannot hold, is spelt `\xNN`.
std::string json_string(std::string_view name);
std::string csv_field(std::string_view name);
std::string paje_string(std::string_view name);
std::string dot_string(std::string_view name);

/// By name, what `quote` makes of it.
std::vector<std::string> task_names(const Trace& trace, std::string (*quote)(std::string_view));

/// The policy's notes on a task, a line each.
std::string notes_of(const Trace& trace, Trace::Node task);

/// What a reader must know, as lines that begin with `comment`: that the run was not real, or that
/// the trace was cut short.
std::string caveats(const Trace& trace, std::string_view comment);

/// "done", "failed" or "cancelled".
std::string_view outcome_name(Trace::Outcome outcome);

}  // namespace tessera::exports
