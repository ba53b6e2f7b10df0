// What the window knows: the news so far, added up by tile, by worker and by kernel.
#pragma once

#include <deque>
#include <map>
#include <tessera/trace.hpp>

#include "live/news.hpp"

namespace tessera::live {

/// A tile, and what was last done to it. Tiles that cover the same cells are one.
struct Cell {
  Frame frame{};
  std::optional<TilePosition> tile{};
  int worker = 0;
  int kernel = 0;
  Index round = 0;
  double seconds = 0;         ///< For each step of this round.
  double seconds_before = 0;  ///< Likewise in the round before, for this one may have just begun.

  [[nodiscard]] double heat() const { return seconds > seconds_before ? seconds : seconds_before; }
};

struct KernelSum {
  std::size_t tasks = 0;
  double seconds = 0;
};

class Tally {
 public:
  /// How tiles get their places. The best sort that the tasks have written is the one shown.
  enum class Layout {
    loose,      ///< In rows, in the order that the data was made. Not over the picture.
    stretched,  ///< The data has the shape of the picture, or else there is no picture.
    placed      ///< By `Live::place`.
  };
  /// The state at one of the window's frames.
  struct Sample {
    double seconds = 0;
    std::size_t most_ready = 0;
    std::vector<double> busy{};
  };
  static constexpr std::size_t most_samples = 240;
  using Key = std::pair<double, double>;

  explicit Tally(const LiveOptions& options) : low_(options.low), high_(options.high) {}

  void add(News news);

  [[nodiscard]] const Status& status() const { return news_.status; }
  [[nodiscard]] const std::vector<WorkerNews>& workers() const { return news_.workers; }
  [[nodiscard]] const std::vector<std::string>& kernel_names() const { return news_.kernels; }
  [[nodiscard]] const std::vector<KernelSum>& kernels() const { return kernels_; }
  /// Only frames in which the workers' time moved on have one.
  [[nodiscard]] const std::deque<Sample>& samples() const { return samples_; }
  /// The share of its time that a worker was busy, in `count` samples up to number `last`.
  [[nodiscard]] double load(std::size_t worker, std::size_t last, std::size_t count) const;

  [[nodiscard]] const Trace::Picture* picture() const { return picture_ ? &*picture_ : nullptr; }
  /// The numbers at the ends of the colour map, if the picture is of numbers.
  [[nodiscard]] std::optional<std::pair<double, double>> range() const { return range_; }
  /// The cells that the picture shows.
  [[nodiscard]] Frame picture_plane() const { return shown_; }

  [[nodiscard]] Layout layout() const { return layout_; }
  [[nodiscard]] const std::map<Key, Cell>& cells() const { return cells_; }
  /// What the frames of the cells lie in.
  [[nodiscard]] Frame plane() const;
  /// Where a patch lies in the plane, if it has a place there.
  [[nodiscard]] std::optional<Frame> frame_of(const Patch& patch) const;
  /// Whether heat is for a step, and not for the whole run.
  [[nodiscard]] bool has_rounds() const { return round_ > 0; }

  // These grow when the cells, or the picture, have changed.
  [[nodiscard]] std::size_t cells_version() const { return cells_version_; }
  [[nodiscard]] std::size_t picture_version() const { return picture_version_; }

 private:
  [[nodiscard]] Layout layout_of(const Patch& patch) const;
  [[nodiscard]] Key key_of(const Patch& patch) const;
  void take_picture(LivePicture picture);
  void choose_layout(const Work& work);
  void add(const Work& work);
  void arrange_loose_cells();

  double low_;
  double high_;
  News news_;
  std::vector<KernelSum> kernels_;
  std::deque<Sample> samples_;
  std::optional<Trace::Picture> picture_;
  std::optional<std::pair<double, double>> range_;
  Frame shown_;
  Layout layout_ = Layout::loose;
  Frame own_plane_{0, 0, 1, 1};  // For cells that do not lie over a picture.
  std::map<Key, Cell> cells_;
  Index round_ = 0;
  std::size_t cells_version_ = 0;
  std::size_t picture_version_ = 0;
};

}  // namespace tessera::live
