#include "live/tally.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <plot/palette.hpp>
#include <utility>

namespace tessera::live {
namespace {

// More would be smaller than a pixel each.
constexpr std::size_t most_cells = std::size_t{1} << 18U;

bool is_alike(const Frame& one, const Frame& other) {
  constexpr double tolerance = 0.1;  // Leaves room for a border of ghost cells.
  return std::abs(std::log(one.width() * other.height() / one.height() / other.width())) <
         tolerance;
}

std::pair<double, double> range_of(const std::vector<float>& numbers) {
  float low = INFINITY;
  float high = -INFINITY;
  for (const float number : numbers) {
    if (!std::isfinite(number)) continue;
    low = std::min(low, number);
    high = std::max(high, number);
  }
  return low <= high ? std::pair(low, high) : std::pair(0.0F, 0.0F);
}

std::vector<std::uint8_t> colours_of(const std::vector<float>& numbers, double low, double high) {
  constexpr int shades = 256;
  std::array<plot::Colour, shades> ramp;
  for (int i = 0; i < shades; ++i) ramp[i] = plot::ramp(i / (shades - 1.0));
  const double scale = high != low ? (shades - 1) / (high - low) : 0;
  std::vector<std::uint8_t> bytes(3 * numbers.size());
  auto next = bytes.begin();
  for (const float number : numbers) {
    const double shade = (number - low) * scale;
    const plot::Colour colour = std::isfinite(shade)
                                    ? ramp[static_cast<int>(std::clamp(shade, 0.0, shades - 1.0))]
                                    : plot::rgb(0xff0000);
    for (const std::uint8_t byte : {colour.red, colour.green, colour.blue}) *next++ = byte;
  }
  return bytes;
}

}  // namespace

void Tally::take_picture(LivePicture picture) {
  if (!picture_) {  // The tiles were laid out without it.
    layout_ = Layout::loose;
    cells_.clear();
  }
  const Box cells = picture.cells.size.x > 0 && picture.cells.size.y > 0
                        ? picture.cells
                        : Box{{}, {picture.width, picture.height}};
  const auto real = [](Index index) { return static_cast<double>(index); };
  shown_ = {real(cells.origin.x), real(cells.origin.y), real(cells.end(0)), real(cells.end(1))};
  range_.reset();
  if (!picture.numbers.empty()) {
    range_ = low_ != high_ ? std::pair(low_, high_) : range_of(picture.numbers);
    picture.pixels = colours_of(picture.numbers, range_->first, range_->second);
    picture.channels = 3;
  }
  picture_ = {picture.width, picture.height, picture.channels, std::move(picture.pixels)};
  ++picture_version_;
}

Frame Tally::plane() const { return picture_ && layout_ != Layout::loose ? shown_ : own_plane_; }

Tally::Layout Tally::layout_of(const Patch& patch) const {
  if (picture_ && patch.cells) return Layout::placed;
  const Frame& whole = patch.whole;
  const bool is_cut = patch.part.width() < whole.width() || patch.part.height() < whole.height();
  if (!is_cut || whole.width() <= 1 || whole.height() <= 1) return Layout::loose;
  if (!picture_ && layout_ == Layout::loose) return Layout::stretched;
  return is_alike(whole, picture_ ? shown_ : own_plane_) ? Layout::stretched : Layout::loose;
}

Tally::Key Tally::key_of(const Patch& patch) const {
  if (layout_ == Layout::placed) return {patch.cells->top, patch.cells->left};
  const auto [left, top, right, bottom] = patch.part;
  if (layout_ == Layout::stretched) return {top / patch.whole.height(), left / patch.whole.width()};
  return {static_cast<double>(patch.data), top * patch.whole.width() + left};
}

std::optional<Frame> Tally::frame_of(const Patch& patch) const {
  if (layout_of(patch) != layout_) return std::nullopt;
  if (layout_ == Layout::placed) return patch.cells;
  if (layout_ == Layout::loose) {
    const auto cell = cells_.find(key_of(patch));
    return cell != cells_.end() ? std::optional(cell->second.frame) : std::nullopt;
  }
  const Frame all = plane();
  const double across = all.width() / patch.whole.width();
  const double down = all.height() / patch.whole.height();
  return Frame{all.left + patch.part.left * across, all.top + patch.part.top * down,
               all.left + patch.part.right * across, all.top + patch.part.bottom * down};
}

void Tally::choose_layout(const Work& work) {
  for (const Patch& patch : work.patches) {
    const Layout layout = layout_of(patch);
    if (!patch.written || layout <= layout_) continue;
    layout_ = layout;
    own_plane_ = patch.whole;
    cells_.clear();
  }
}

void Tally::add(const Work& work) {
  ++kernels_[work.kernel].tasks;
  kernels_[work.kernel].seconds += work.seconds;
  round_ = std::max(round_, work.round);
  choose_layout(work);
  const auto is_shown = [&](const Patch& patch) {
    return patch.written && layout_of(patch) == layout_;
  };
  const auto shares = std::ranges::count_if(work.patches, is_shown) * work.steps_in_round;
  for (const Patch& patch : work.patches) {
    if (!is_shown(patch)) continue;
    if (cells_.size() == most_cells && !cells_.contains(key_of(patch))) continue;
    Cell& cell = cells_[key_of(patch)];
    if (cell.round != work.round) cell.seconds_before = std::exchange(cell.seconds, 0);
    cell.frame = *frame_of(patch);
    cell.tile = work.tile;
    cell.worker = work.worker;
    cell.kernel = work.kernel;
    cell.round = work.round;
    cell.seconds += work.seconds / static_cast<double>(shares);
  }
}

void Tally::arrange_loose_cells() {
  const auto count = static_cast<double>(std::max<std::size_t>(cells_.size(), 1));
  const double columns = std::ceil(std::sqrt(count));
  own_plane_ = {0, 0, columns, std::ceil(count / columns)};
  double index = 0;
  for (auto& [key, cell] : cells_) {
    const double column = std::fmod(index, columns);
    const double row = std::floor(index++ / columns);
    cell.frame = {column, row, column + 1, row + 1};
  }
}

void Tally::add(News news) {
  if (news.picture) take_picture(*std::exchange(news.picture, std::nullopt));
  kernels_.resize(news.kernels.size());
  for (const Work& work : news.done) add(work);
  for (const WorkerNews& worker : news.workers) {
    if (worker.work) choose_layout(*worker.work);
  }
  if (!news.done.empty()) {
    std::erase_if(cells_, [&](const auto& cell) { return cell.second.round < round_ - 1; });
    if (layout_ == Layout::loose) arrange_loose_cells();
    ++cells_version_;
  }

  if (news.workers.size() != news_.workers.size()) samples_.clear();
  if (samples_.empty() || news.status.seconds > samples_.back().seconds) {
    Sample& sample = samples_.emplace_back(Sample{news.status.seconds, news.most_ready});
    for (const WorkerNews& worker : news.workers) sample.busy.push_back(worker.busy);
    if (samples_.size() > most_samples) samples_.pop_front();
  }
  news.done = {};
  news_ = std::move(news);
}

double Tally::load(std::size_t worker, std::size_t last, std::size_t count) const {
  const Sample& from = samples_[last - std::min(last, count)];
  const Sample& to = samples_[last];
  if (to.seconds == from.seconds) return 0;
  return std::clamp((to.busy[worker] - from.busy[worker]) / (to.seconds - from.seconds), 0.0, 1.0);
}

}  // namespace tessera::live
