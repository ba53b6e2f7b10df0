#include "loans.hpp"

#include <fmt/core.h>

#include <tessera/error.hpp>

namespace tessera::detail {
namespace {

/// One interval, or one for each column of a matrix that is part of a taller one.
void for_each_interval(const Store& store, auto visit) {
  const Layout& layout = store.layout();
  const std::byte* first = store.host_data();
  if (layout.row_stride == layout.size.x) {
    visit(first, first + store.host_bytes());
    return;
  }
  const auto element = static_cast<Index>(layout.element_bytes);
  for (Index column = 0; column < layout.size.y; ++column) {
    const std::byte* begin = first + column * layout.row_stride * element;
    visit(begin, begin + layout.size.x * element);
  }
}

}  // namespace

void Loans::add(Store& store) {
  if (store.host_bytes() == 0) {
    empty_.push_back(&store);
    return;
  }
  for_each_interval(store, [&](const std::byte* begin, const std::byte* end) {
    const auto after = intervals_.lower_bound(end);
    if (after != intervals_.begin() && std::prev(after)->second.end > begin) {
      throw Error(fmt::format(
          "cannot attach this {}: its memory overlaps {}, which is attached already. Use that "
          "handle, or destroy its owner first",
          store.layout().what, std::prev(after)->second.store->describe()));
    }
  });
  for_each_interval(store, [&](const std::byte* begin, const std::byte* end) {
    intervals_.emplace(begin, Interval{end, &store});
  });
}

void Loans::remove(Store& store) {
  if (store.host_bytes() == 0) {
    std::erase(empty_, &store);
    return;
  }
  for_each_interval(store,
                    [&](const std::byte* begin, const std::byte*) { intervals_.erase(begin); });
}

std::vector<Store*> Loans::open() const {
  std::vector<Store*> stores = empty_;
  for (const auto& [begin, interval] : intervals_) {
    if (begin == interval.store->host_data()) stores.push_back(interval.store);
  }
  return stores;
}

}  // namespace tessera::detail
