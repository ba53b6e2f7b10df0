#include <algorithm>
#include <charconv>
#include <io/bodies.hpp>

#include "rows.hpp"

namespace tessera::io {
namespace {

void append_number(std::string& text, double value, bool single) {
  std::array<char, 32> digits{};
  char* const first = digits.data();
  char* const last = first + digits.size();
  const auto written = single ? std::to_chars(first, last, static_cast<float>(value))
                              : std::to_chars(first, last, value);
  text.append(first, written.ptr);
}

/// Makes the pieces of a text some at a time, in parallel, and writes them in order.
void write_pieces(Index count, const ForEach& for_each, const WriteBytes& write,
                  const std::function<void(Index piece, std::string& text)>& make) {
  std::vector<std::string> texts(std::min<Index>(count, 128));
  for (Index first = 0; first < count; first += std::ssize(texts)) {
    const Index some = std::min(std::ssize(texts), count - first);
    for_each(some, [&](Index i) {
      std::string text = std::move(texts[i]);  // Neighbours in `texts` share a cache line.
      text.clear();
      make(first + i, text);
      texts[i] = std::move(text);
    });
    for (Index i = 0; i < some; ++i) write(texts[i]);
  }
}

void write_array(std::span<const double> numbers, Index width, bool single,
                 const WriteBytes& write) {
  const Shape shape{std::ssize(numbers) / width, width};
  if (!single) return write_npy(numbers, shape, write);
  write_npy(std::vector<float>(numbers.begin(), numbers.end()), shape, write);
}

}  // namespace

void write_bodies(std::span<const BodyNumbers> bodies, BodyFormat format, double time, bool single,
                  const ForEach& for_each, const WriteBytes& write) {
  if (format == BodyFormat::npy)
    return write_array({bodies[0].data(), 7 * bodies.size()}, 7, single, write);
  if (format == BodyFormat::csv) write("m,x,y,z,vx,vy,vz\n");
  if (format == BodyFormat::mpv) {
    std::string header = std::to_string(bodies.size()) + ' ';
    append_number(header, time, false);
    write(header + '\n');
  }
  constexpr Index rows = 2048;
  write_pieces(
      (std::ssize(bodies) + rows - 1) / rows, for_each, write, [&](Index piece, std::string& text) {
        for (Index i = piece * rows; i < std::min((piece + 1) * rows, std::ssize(bodies)); ++i) {
          if (format == BodyFormat::table) text += std::to_string(i) + ' ';
          for (const double value : bodies[i]) {
            append_number(text, value, single);
            text += format == BodyFormat::csv ? ',' : ' ';
          }
          text.back() = '\n';
        }
      });
}

void BodyFile::write_like(std::span<const BodyNumbers> bodies, double elapsed, bool single,
                          const ForEach& for_each, const WriteBytes& write) const {
  if (!text_ && ids_.empty())
    return write_bodies(bodies, format_, elapsed, single, for_each, write);
  if (!text_) {
    std::vector<double> numbers;
    for (std::size_t i = 0; i < bodies.size(); ++i) {
      numbers.push_back(ids_[i]);
      numbers.insert(numbers.end(), bodies[i].begin(), bodies[i].end());
    }
    return write_array(numbers, 8, false, write);  // A float would round an id.
  }

  const std::string_view whole = text_->text();
  std::string header(whole.begin(), layout_.pieces[0].begin());
  if (!layout_.time.empty()) {
    std::string time;
    append_number(time, time_ + elapsed, false);
    header.replace(layout_.time.begin() - whole.begin(), layout_.time.size(), time);
  }
  write(header);

  std::vector<int> quantity_in(layout_.width, 0);  // 0, the mass, stays as it is written.
  for (int k = 1; k < 7; ++k) {
    if (layout_.columns[k] >= 0) quantity_in[layout_.columns[k]] = k;
  }
  write_pieces(std::ssize(layout_.pieces), for_each, write, [&](Index piece, std::string& text) {
    std::string_view rest = layout_.pieces[piece];
    const char* copied = rest.begin();
    Fields fields;
    Index body = layout_.firsts[piece];
    for (auto row = take_row(rest); !row.empty(); row = take_row(rest), ++body) {
      split_row(row, layout_.separator, fields);
      for (int column = 0; column < layout_.width; ++column) {
        if (quantity_in[column] == 0) continue;
        text.append(copied, fields[column].begin());
        append_number(text, bodies[body][quantity_in[column]], single);
        copied = fields[column].end();
      }
    }
    text.append(copied, layout_.pieces[piece].end());
  });
}

}  // namespace tessera::io
