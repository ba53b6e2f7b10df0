#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <io/bodies.hpp>
#include <io/characters.hpp>
#include <numeric>
#include <tessera/system.hpp>
#include <utility>

#include "rows.hpp"

namespace tessera::io {
namespace {

constexpr std::array<std::string_view, 7> names{"m", "x", "y", "z", "vx", "vy", "vz"};
constexpr std::size_t bytes_a_piece = std::size_t{1} << 18U;

/// Takes a leading plus, and the D that Fortran puts before an exponent.
std::optional<double> to_number(std::string_view field) {
  if (field.starts_with('+') && !field.starts_with("+-")) field.remove_prefix(1);
  double value = 0;
  const auto [end, error] = std::from_chars(field.begin(), field.end(), value);
  if (error != std::errc()) return std::nullopt;
  if (end == field.end()) return value;
  if (*end != 'D' && *end != 'd') return std::nullopt;
  std::string copy(field);
  copy[end - field.begin()] = 'e';
  return to_number(copy);
}

double finite_number(const TextFile& file, std::string_view field, std::string_view name) {
  const auto value = to_number(field);
  if (value && std::isfinite(*value)) return *value;
  const bool has_comma = field.find(',') != std::string_view::npos;
  file.fail(field.begin(),
            field.empty()
                ? fmt::format("{} is missing", name)
                : fmt::format("{} is {}, which is not a finite number{}", name, excerpt(field),
                              has_comma ? "; write a decimal point, and no commas" : ""));
}

char separator_of(std::string_view row) {
  Fields fields;
  for (const char separator : {';', '\t', ','}) {
    split_row(row.substr(0, row.find(" #")), separator, fields);
    // Tabs between numbers may be mere alignment, but between names they say how to split.
    if (fields.size() >= 5 && (separator != '\t' || !to_number(fields[fields.size() / 2]))) {
      if (separator != '\t' || std::ranges::none_of(fields, &std::string_view::empty))
        return separator;
    }
  }
  return ' ';
}

/// Which of `names` a heading is, or -1. Case and underscores do not count, nor does a unit.
int quantity_of(std::string_view heading) {
  std::string name;
  for (const char c : heading.substr(0, heading.find_first_of("(["))) {
    if (c != '_' && c != ' ')
      name += static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  }
  const auto* found = std::ranges::find(names, name == "mass" ? "m" : name);
  return found == names.end() ? -1 : static_cast<int>(found - names.begin());
}

/// Finds the format and the columns from the first rows, and leaves the bodies' rows in `rest`.
class Header {
 public:
  Header(const TextFile& file, BodyLayout& layout)
      : rest(file.text()), file_(file), layout_(layout) {
    std::string_view after = rest;
    const std::string_view first = take_row(after);
    if (first.empty()) file.fail(rest.begin(), "the file has no bodies");
    split(first);
    if (fields_.size() <= 2 && to_number(fields_[0])) {
      read_count_and_time(after);
    } else if (std::ranges::any_of(fields_, [](auto field) { return quantity_of(field) >= 0; }) &&
               std::ranges::count_if(fields_,
                                     [](auto field) { return to_number(field).has_value(); }) < 5) {
      name_columns();
      rest = after;
    } else if (!name_columns_from_comment(first)) {
      number_columns(first);
    }
    if (layout.separator != ' ' && !count) format = BodyFormat::csv;
  }

  std::string_view rest;
  BodyFormat format = BodyFormat::table;
  std::optional<double> count;
  double time = 0;

 private:
  void split(std::string_view row) {
    layout_.separator = separator_of(row);
    split_row(row, layout_.separator, fields_);
    if (fields_.empty()) file_.fail(row.begin(), "this line has no values");
  }

  void read_count_and_time(std::string_view after) {
    format = BodyFormat::mpv;
    count = finite_number(file_, fields_[0], "the number of bodies");
    rest = after;
    if (fields_.size() == 2) layout_.time = fields_[1];
    split_row(take_row(after), ' ', fields_);
    if (layout_.time.empty() && fields_.size() == 1) {  // On a line of its own.
      layout_.time = fields_[0];
      rest = after;
    }
    if (!layout_.time.empty()) time = finite_number(file_, layout_.time, "the time");
  }

  void name_columns() {
    layout_.width = static_cast<int>(fields_.size());
    layout_.columns.fill(-1);
    for (int column = 0; column < layout_.width; ++column) {
      const int quantity = quantity_of(fields_[column]);
      if (quantity >= 0 && std::exchange(layout_.columns[quantity], column) >= 0) {
        file_.fail(fields_[0].begin(), fmt::format("two columns are named {}", names[quantity]));
      }
    }
    const bool flat = layout_.columns[3] < 0 && layout_.columns[6] < 0;
    for (std::size_t quantity = 0; quantity < names.size(); ++quantity) {
      if (layout_.columns[quantity] >= 0 || (flat && names[quantity].ends_with('z'))) continue;
      file_.fail(
          fields_[0].begin(),
          fmt::format("no column is named {}; a header needs m, x, y, vx and vy, and z with vz",
                      names[quantity]));
    }
  }

  /// NumPy's savetxt writes its header as a comment.
  bool name_columns_from_comment(std::string_view first) {
    Fields headings;
    for (std::string_view before(rest.begin(), first.begin()); !before.empty();) {
      std::string_view line = trimmed(take_line(before));
      line.remove_prefix(std::min(line.find_first_not_of("# "), line.size()));
      split_row(line, separator_of(line), headings);
      const auto known =
          std::ranges::count_if(headings, [](auto name) { return quantity_of(name) >= 0; });
      if (known < 5 || headings.size() != fields_.size()) continue;
      fields_ = headings;
      name_columns();
      return true;
    }
    return false;
  }

  void number_columns(std::string_view first) {
    while (fields_.size() > 1 && fields_.back().empty()) fields_.pop_back();
    if (fields_.size() != 7 && fields_.size() != 8) {
      file_.fail(
          first.begin(),
          fmt::format("expected 'm x y z vx vy vz', perhaps after an id, or a header of such "
                      "names, or 'N time'; found {}",
                      excerpt(first)));
    }
    layout_.width = static_cast<int>(fields_.size());
    std::iota(layout_.columns.begin(), layout_.columns.end(), layout_.width - 7);
  }

  const TextFile& file_;
  BodyLayout& layout_;
  Fields fields_;
};

BodyNumbers read_body(const TextFile& file, const BodyLayout& layout, std::string_view row,
                      Fields& fields) {
  split_row(row, layout.separator, fields);
  while (std::ssize(fields) > layout.width && fields.back().empty()) fields.pop_back();
  if (std::ssize(fields) != layout.width) {
    file.fail(row.begin(), fmt::format("expected {} values, but found {} in {}", layout.width,
                                       fields.size(), excerpt(row)));
  }
  BodyNumbers body{};
  for (std::size_t k = 0; k < body.size(); ++k) {
    if (layout.columns[k] >= 0) body[k] = finite_number(file, fields[layout.columns[k]], names[k]);
  }
  if (body[0] < 0) file.fail(row.begin(), fmt::format("the mass is negative: {}", body[0]));
  return body;
}

}  // namespace

BodyFile::BodyFile(const std::string& path, const ForEach& for_each) : name_(path) {
  if (is_npy(path)) {
    read_array();
  } else {
    read_text(for_each);
  }
}

void BodyFile::read_array() {
  NpyFile file(name_);
  const Shape& shape = file.shape();
  if (shape.size() != 2 || shape[0] == 0 || (shape[1] != 7 && shape[1] != 8)) {
    file.fail(fmt::format(
        "its shape is {}, but bodies are (N, 7), as m x y z vx vy vz, or (N, 8) with an id first",
        format_shape(shape)));
  }
  require_memory(2.0 * sizeof(double) * static_cast<double>(file.size()), "reading " + name_);
  bodies_.resize(shape[0]);
  if (shape[1] == 7) {
    file.read(std::span(bodies_[0].data(), file.size()));
  } else {
    const auto numbers = file.read<double>();
    for (std::size_t i = 0; i < bodies_.size(); ++i) {
      ids_.push_back(numbers[8 * i]);
      std::copy_n(&numbers[8 * i + 1], 7, bodies_[i].begin());
    }
  }
  for (std::size_t i = 0; i < bodies_.size(); ++i) {
    if (bodies_[i][0] < 0)
      file.fail(fmt::format("the mass in row {} is negative: {}", i, bodies_[i][0]));
  }
}

void BodyFile::read_text(const ForEach& for_each) {
  const TextFile& file = text_.emplace(name_);
  const Header header(file, layout_);
  format_ = header.format;
  time_ = header.time;
  for (std::string_view rest = header.rest; !rest.empty();) {
    const std::size_t length = std::min(rest.find_first_of("\r\n", bytes_a_piece), rest.size());
    layout_.pieces.push_back(rest.substr(0, length));
    rest.remove_prefix(length);
  }

  std::vector<std::vector<BodyNumbers>> parts(layout_.pieces.size());
  for_each(std::ssize(parts), [&](Index piece) {
    Fields fields;
    std::string_view rest = layout_.pieces[piece];
    for (auto row = take_row(rest); !row.empty(); row = take_row(rest)) {
      parts[piece].push_back(read_body(file, layout_, row, fields));
    }
  });
  Index count = 0;
  for (const auto& part : parts)
    layout_.firsts.push_back(std::exchange(count, count + std::ssize(part)));
  bodies_.reserve(count);
  for (const auto& part : parts) bodies_.insert(bodies_.end(), part.begin(), part.end());

  if (header.count && *header.count != static_cast<double>(count)) {
    file.fail(file.text().end(),
              fmt::format("the header says {} bodies, but the file has {}", *header.count, count));
  }
  if (count == 0) file.fail(file.text().end(), "the file has no bodies");
}

std::string BodyFile::place_of(Index body) const {
  if (!text_) return fmt::format("row {}", body);
  const auto piece = std::ranges::upper_bound(layout_.firsts, body) - layout_.firsts.begin() - 1;
  std::string_view rest = layout_.pieces[piece];
  std::string_view row;
  for (Index i = layout_.firsts[piece]; i <= body; ++i) row = take_row(rest);
  Index line = 1;
  for (std::string_view before(text_->text().begin(), row.begin()); !before.empty(); ++line)
    take_line(before);
  return fmt::format("line {}", line);
}

}  // namespace tessera::io
