// What a task sees of a range of handles.
#pragma once

#include <cstddef>
#include <iterator>
#include <tessera/detail/draft.hpp>
#include <type_traits>

namespace tessera {

/// The views of a range of handles, in its order: `Range<const double&>` for values that are read,
/// `Range<std::span<float>>` for vectors that are written. Valid while the task runs.
template <class View>
class Range {
 public:
  using MakeView = View (*)(const detail::Buffer& buffer);

  class Iterator {
   public:
    using value_type = std::remove_cvref_t<View>;
    using reference = View;
    using pointer = void;
    using difference_type = std::ptrdiff_t;
    using iterator_category = std::forward_iterator_tag;

    Iterator() = default;
    Iterator(const Range* range, std::size_t index) : range_(range), index_(index) {}
    View operator*() const { return (*range_)[index_]; }
    Iterator& operator++() {
      ++index_;
      return *this;
    }
    Iterator operator++(int) { return {range_, index_++}; }
    friend bool operator==(const Iterator&, const Iterator&) = default;

   private:
    const Range* range_ = nullptr;
    std::size_t index_ = 0;
  };

  Range(const detail::Call& call, std::size_t first, std::size_t size, MakeView make_view)
      : call_(&call), first_(first), size_(size), make_view_(make_view) {}

  View operator[](std::size_t index) const { return make_view_(call_->buffer(first_ + index)); }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  [[nodiscard]] Iterator begin() const { return {this, 0}; }
  [[nodiscard]] Iterator end() const { return {this, size_}; }

 private:
  const detail::Call* call_;
  std::size_t first_;
  std::size_t size_;
  MakeView make_view_;
};

}  // namespace tessera
