// The JSON library is slow to compile, so other files reach it through this one.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <io/json.hpp>
#include <nlohmann/json.hpp>
#include <tessera/error.hpp>

namespace tessera::io {
namespace {

constexpr std::size_t deepest = 200;  // Copying and destroying a value recurse.

/// An iterator over text that shows how far the parser has come.
struct Cursor {
  using iterator_category = std::input_iterator_tag;
  using value_type = char;
  using difference_type = std::ptrdiff_t;
  using pointer = const char*;
  using reference = const char&;

  reference operator*() const { return **at; }
  Cursor& operator++() {
    ++*at;
    return *this;
  }
  bool operator==(const Cursor& other) const { return *at == *other.at; }

  const char** at;
};

void append_quoted(std::string& text, const std::string& value) {
  // The library sets up a writer for each value, which takes far longer than a short name does.
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
  if (std::ranges::all_of(value, is_plain)) {
    text.append(1, '"').append(value) += '"';
  } else {
    text += nlohmann::json(value).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  }
}

}  // namespace

/// Receives the parser's events.
class Json::Reader {
 public:
  explicit Reader(const TextFile& file) : file_(file), at_(file.text().data()) {}

  Json read() {
    const char* end = at_ + file_.text().size();
    nlohmann::json::sax_parse(Cursor{&at_}, Cursor{&end}, this);
    return std::move(root_);
  }

  bool null() { return add({}); }
  bool boolean(bool value) { return add(value); }
  bool number_integer(std::int64_t value) { return add(value); }
  bool number_unsigned(std::uint64_t value) {
    return add(value > INT64_MAX ? Json(static_cast<double>(value)) : Json(value));
  }
  bool number_float(double value, const std::string& /*text*/) { return add(value); }
  bool string(std::string& value) { return add(value); }
  bool binary(nlohmann::json::binary_t& /*bytes*/) { return false; }
  bool start_object(std::size_t /*size*/) { return add(object({})); }
  bool start_array(std::size_t /*size*/) { return add(Array{}); }
  bool key(std::string& name) {
    std::get<Object>(open_.back()->value_).push_back({name, {}});
    return true;
  }
  bool end_object() {
    names_.clear();
    for (const Member& member : open_.back()->members()) names_.push_back(member.key);
    std::ranges::sort(names_);
    if (const auto twice = std::ranges::adjacent_find(names_); twice != names_.end()) {
      open_.back()->fail(fmt::format("this object has {} twice", excerpt(*twice)));
    }
    return end_array();
  }
  bool end_array() {
    open_.pop_back();
    return true;
  }
  bool parse_error(std::size_t /*position*/, const std::string& token,
                   const nlohmann::json::exception& error) {
    // The library's message begins with its own code and position, and may quote without limit.
    std::string_view cause = error.what();
    if (const auto dash = cause.find(" - "); dash != std::string_view::npos) {
      cause = cause.substr(dash + 3, cause.find("; last read") - dash - 3);
    } else {
      cause = "a number is too large";
    }
    const std::size_t shown = std::min<std::size_t>(token.size(), 20);
    file_.fail(last_read(), fmt::format("this is not JSON: {}, at {}", cause,
                                        excerpt(token.substr(token.size() - shown))));
  }

 private:
  [[nodiscard]] const char* last_read() const { return at_ - (at_ > file_.text().data() ? 1 : 0); }

  bool add(Json value) {
    value.file_ = &file_;
    value.where_ = last_read();
    Json* place = &root_;
    if (!open_.empty()) {
      auto& parent = open_.back()->value_;
      auto* const array = std::get_if<Array>(&parent);
      place = array != nullptr ? &array->emplace_back() : &std::get<Object>(parent).back().value;
    }
    *place = std::move(value);
    if (place->is_array() || place->is_object()) open_.push_back(place);
    if (open_.size() > deepest) place->fail(fmt::format("values nest over {} deep", deepest));
    return true;
  }

  const TextFile& file_;
  const char* at_;
  Json root_;
  std::vector<Json*> open_;
  std::vector<std::string_view> names_;
};

Json::Json() = default;
Json::Json(bool value) : value_(value) {}
Json::Json(std::int64_t value) : value_(value) {}
Json::Json(double value) : value_(value) {}
Json::Json(std::string value) : value_(std::move(value)) {}
Json::Json(Array values) : value_(std::move(values)) {}
Json::Json(const Json& other) = default;
Json::Json(Json&& other) noexcept = default;
Json& Json::operator=(const Json& other) = default;
Json& Json::operator=(Json&& other) noexcept = default;
Json::~Json() = default;

Json Json::object(Object members) {
  Json object;
  object.value_ = std::move(members);
  return object;
}

void Json::set(std::string_view key, Json value) {
  if (is_null()) value_ = Object{};
  auto& all = std::get<Object>(value_);
  if (const auto old = std::ranges::find(all, key, &Member::key); old != all.end()) {
    old->value = std::move(value);
  } else {
    all.push_back({std::string(key), std::move(value)});
  }
}

/// A negative depth asks for one line.
void Json::write(std::string& text, int depth) const {
  const auto write_all = [&](const auto& items, char open, char close, auto write_one) {
    const auto new_line = [&](int indent) {
      if (depth >= 0 && !items.empty()) text.append("\n").append(2 * indent, ' ');
    };
    text += open;
    for (const auto& item : items) {
      if (&item != items.data()) text += depth < 0 ? ", " : ",";
      new_line(depth + 1);
      write_one(item, depth < 0 ? depth : depth + 1);
    }
    new_line(depth);
    text += close;
  };
  if (is_array()) {
    write_all(elements(), '[', ']', [&](const Json& item, int inner) { item.write(text, inner); });
  } else if (is_object()) {
    write_all(members(), '{', '}', [&](const Member& member, int inner) {
      append_quoted(text, member.key);
      text += ": ";
      member.value.write(text, inner);
    });
  } else if (is_text()) {
    append_quoted(text, this->text());
  } else if (const auto* whole = std::get_if<std::int64_t>(&value_)) {
    text += std::to_string(*whole);
  } else if (is_number()) {
    text += std::isfinite(number()) ? fmt::to_string(number()) : "null";
  } else {
    text += is_null() ? "null" : boolean() ? "true" : "false";
  }
}

std::string Json::dump(bool indented) const {
  std::string text;
  write(text, indented ? 0 : -1);
  if (indented) text += '\n';
  return text;
}

Json Json::parse(const TextFile& file) { return Reader(file).read(); }

template <class T>
const T& Json::as(const char* wanted) const {
  if (const T* value = std::get_if<T>(&value_)) return *value;
  fail(fmt::format("expected {}, not {}", wanted, excerpt(dump(false))));
}

bool Json::is_number() const {
  return std::holds_alternative<std::int64_t>(value_) || std::holds_alternative<double>(value_);
}

bool Json::boolean() const { return as<bool>("true or false"); }

std::int64_t Json::integer() const {
  const auto* real = std::get_if<double>(&value_);
  if (real != nullptr && std::abs(*real) < 0x1p63 && *real == std::trunc(*real)) {
    return static_cast<std::int64_t>(*real);
  }
  return as<std::int64_t>("a whole number");
}

double Json::number() const {
  const auto* whole = std::get_if<std::int64_t>(&value_);
  return whole != nullptr ? static_cast<double>(*whole) : as<double>("a number");
}

const std::string& Json::text() const { return as<std::string>("text in quotes"); }
const Json::Array& Json::elements() const { return as<Array>("a list in [ ]"); }
const Json::Object& Json::members() const { return as<Object>("an object in { }"); }

const Json* Json::find(std::string_view key) const {
  const auto found = std::ranges::find(members(), key, &Member::key);
  return found == members().end() ? nullptr : &found->value;
}

const Json& Json::at(std::string_view key) const {
  if (const Json* value = find(key)) return *value;
  fail(fmt::format("this object has no '{}'", key));
}

void Json::allow_only(std::initializer_list<std::string_view> keys) const {
  for (const Member& member : members()) {
    if (std::ranges::count(keys, member.key) > 0) continue;
    member.value.fail(fmt::format("{} means nothing here; the keys are {}", excerpt(member.key),
                                  fmt::join(keys, ", ")));
  }
}

void Json::fail(std::string_view cause) const {
  if (file_ != nullptr) file_->fail(where_, cause);
  throw Error(std::string(cause));
}

}  // namespace tessera::io
