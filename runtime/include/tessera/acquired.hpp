// The result of Runtime::acquire.
#pragma once

#include <memory>
#include <tessera/detail/draft.hpp>
#include <type_traits>
#include <utility>

namespace tessera {

/// The program's hold on some data. `*held` is the view that a task would get. Later tasks that
/// conflict with the access wait until the hold is released or destroyed.
template <class View>
class [[nodiscard]] Acquired {
 public:
  Acquired(detail::Hold* hold, View view) : hold_(hold), view_(std::forward<View>(view)) {}

  std::remove_reference_t<View>& operator*() const { return view_.view; }
  std::remove_reference_t<View>* operator->() const { return std::addressof(view_.view); }
  decltype(auto) operator[](std::size_t index) const { return view_.view[index]; }
  decltype(auto) operator()(auto... index) const { return view_.view(index...); }

  /// Ends the hold. The view may not be used afterwards.
  void release() { hold_.reset(); }

 private:
  struct Release {
    void operator()(detail::Hold* hold) const { detail::release(hold); }
  };
  struct Kept {
    explicit Kept(View view) : view(std::forward<View>(view)) {}
    View view;
  };

  std::unique_ptr<detail::Hold, Release> hold_;
  mutable Kept view_;
};

}  // namespace tessera
