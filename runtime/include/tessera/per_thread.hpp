// Working memory that a thread keeps from one call to the next.
#pragma once

#include <utility>

namespace tessera {

/// The calling thread's own `T` for the use that `Tag` names. Unlike a `thread_local`, it can still
/// be used once `exit` has begun, which is when a static runtime runs its last tasks.
template <class T, class Tag>
T& per_thread() {
  static thread_local T* object = nullptr;
  static thread_local bool owned = false;
  struct Owner {
    ~Owner() { delete std::exchange(object, nullptr); }
  };
  if (object == nullptr) [[unlikely]] {
    object = new T();
    if (!std::exchange(owned, true)) {
      static thread_local const Owner owner;
    }
  }
  return *object;
}

}  // namespace tessera
