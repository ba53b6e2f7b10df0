// Files of bodies: tables of text, NEMO's .mpv, CSV and .npy. docs/nbody.md describes them.
#pragma once

#include <array>
#include <functional>
#include <io/npy.hpp>
#include <io/text_file.hpp>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace tessera::io {

/// m, x, y, z, vx, vy, vz.
using BodyNumbers = std::array<double, 7>;

enum class BodyFormat { table, mpv, csv, npy };

/// Calls `visit` with each index up to `count`, on any threads, and throws the error of the lowest.
using ForEach = std::function<void(Index count, const std::function<void(Index)>& visit)>;

/// Where a text has its numbers.
struct BodyLayout {
  char separator = ' ';                             ///< A space stands for any white space.
  std::array<int, 7> columns{0, 1, 2, 3, 4, 5, 6};  ///< -1 for z and vz in a plane.
  int width = 7;
  std::string_view time;  ///< In an .mpv.
  /// All that follows the header, in pieces of whole lines, and the first body of each.
  std::vector<std::string_view> pieces;
  std::vector<Index> firsts;
};

class BodyFile {
 public:
  /// Tells the format from the contents. Every fault is an `Error` with the path and the line.
  BodyFile(const std::string& path, const ForEach& for_each);
  BodyFile(const BodyFile&) = delete;
  BodyFile& operator=(const BodyFile&) = delete;

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] BodyFormat format() const { return format_; }
  /// Finite, with no negative mass. The file keeps no copy.
  [[nodiscard]] std::vector<BodyNumbers> take_bodies() { return std::move(bodies_); }
  [[nodiscard]] double time() const { return time_; }
  /// "line 7", or "row 6" of an array.
  [[nodiscard]] std::string place_of(Index body) const;

  /// This file with new positions and velocities, `elapsed` later. All else stays as it was.
  void write_like(std::span<const BodyNumbers> bodies, double elapsed, bool single,
                  const ForEach& for_each, const WriteBytes& write) const;

 private:
  void read_array();
  void read_text(const ForEach& for_each);

  std::string name_;
  BodyFormat format_ = BodyFormat::npy;
  std::vector<BodyNumbers> bodies_;
  std::optional<TextFile> text_;
  BodyLayout layout_;
  double time_ = 0;
  std::vector<double> ids_;  // Of an array with eight columns.
};

/// Numbers get the fewest digits that read back the same, as floats if `single`.
void write_bodies(std::span<const BodyNumbers> bodies, BodyFormat format, double time, bool single,
                  const ForEach& for_each, const WriteBytes& write);

}  // namespace tessera::io
