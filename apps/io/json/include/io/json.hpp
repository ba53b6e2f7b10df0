// A JSON value that is quick to compile, and knows the line that it was read from.
#pragma once

#include <concepts>
#include <cstdint>
#include <io/text_file.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace tessera::io {

/// `Json::object({{"tasks", 10}, {"workers", names}, {"links", Json::Array{}}})`.
class Json {
 public:
  struct Member;
  using Array = std::vector<Json>;
  using Object = std::vector<Member>;  ///< In the order of writing.

  Json();  ///< null
  Json(bool value);
  Json(std::int64_t value);
  template <std::integral Integer>
  Json(Integer value) : Json(static_cast<std::int64_t>(value)) {}
  Json(double value);  ///< Written as null if it is not finite.
  Json(std::string value);
  Json(std::string_view value) : Json(std::string(value)) {}
  Json(const char* value) : Json(std::string(value)) {}
  Json(Array values);
  template <class T>
  Json(const std::vector<T>& values) : Json(Array(values.begin(), values.end())) {}
  template <class T>
  Json(const std::optional<T>& value) : Json(value ? Json(*value) : Json()) {}
  static Json object(Object members);

  Json(const Json& other);
  Json(Json&& other) noexcept;
  Json& operator=(const Json& other);
  Json& operator=(Json&& other) noexcept;
  ~Json();

  /// Adds or replaces a member of an object. Null becomes an object.
  void set(std::string_view key, Json value);
  /// Indented and with a final newline, or else on one line with none. Bytes that are not UTF-8
  /// become U+FFFD.
  [[nodiscard]] std::string dump(bool indented = true) const;

  /// Throws an `Error` with the line and the cause. The file must outlive the value.
  static Json parse(const TextFile& file);
  static Json parse(TextFile&&) = delete;

  [[nodiscard]] bool is_null() const { return std::holds_alternative<std::monostate>(value_); }
  [[nodiscard]] bool is_number() const;
  [[nodiscard]] bool is_text() const { return std::holds_alternative<std::string>(value_); }
  [[nodiscard]] bool is_array() const { return std::holds_alternative<Array>(value_); }
  [[nodiscard]] bool is_object() const { return std::holds_alternative<Object>(value_); }

  // Each of these calls `fail` if the value is something else.
  [[nodiscard]] bool boolean() const;
  [[nodiscard]] std::int64_t integer() const;
  [[nodiscard]] double number() const;
  [[nodiscard]] const std::string& text() const;
  [[nodiscard]] const Array& elements() const;
  [[nodiscard]] const Object& members() const;
  [[nodiscard]] const Json& at(std::string_view key) const;
  [[nodiscard]] const Json* find(std::string_view key) const;  ///< Null if there is no such member.
  /// Refuses any other member, which is most often a misspelt one.
  void allow_only(std::initializer_list<std::string_view> keys) const;

  /// Throws `Error("file:line: cause")`.
  [[noreturn]] void fail(std::string_view cause) const;

 private:
  class Reader;
  template <class T>
  const T& as(const char* wanted) const;
  void write(std::string& text, int depth) const;

  std::variant<std::monostate, bool, std::int64_t, double, std::string, Array, Object> value_;
  const TextFile* file_ = nullptr;
  const char* where_ = nullptr;
};

struct Json::Member {
  std::string key;
  Json value;
};

}  // namespace tessera::io
