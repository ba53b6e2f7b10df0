// Work that is too long for a frame. The window asks for a result each frame, and draws without it
// or with the last one until it is there.
#pragma once

#include <functional>
#include <future>
#include <memory>
#include <string>

namespace tessera::viewer {

/// How many times a frame had to do without the result that it asked for. The window resets it
/// before each frame, and draws again soon if it is not 0 afterwards. Only its thread uses this.
inline int results_awaited = 0;

/// A result of any type, so that the machinery of threads is compiled only once.
class AnyLatest {
 public:
  using Result = std::shared_ptr<void>;

  void* get(const std::string& question, const std::function<Result()>& work);
  [[nodiscard]] bool answers(const std::string& question) const {
    return result_ && question == answered_;
  }

 private:
  std::string answered_;
  std::string asked_;
  Result result_;
  std::future<Result> pending_;
};

/// The answer to the latest question, worked out on another thread, one question at a time.
/// Destroying it waits for that thread, so declare it after whatever the work refers to.
template <class T>
class Latest {
 public:
  /// The last answer, which may be to an earlier question, or null. It is valid until the next
  /// call. `question` must differ whenever the result of `work` would.
  template <class Work>
  T* get(const std::string& question, const Work& work) {
    const auto erased = [work]() -> AnyLatest::Result { return std::make_shared<T>(work()); };
    return static_cast<T*>(any_.get(question, erased));
  }
  /// The answer to this very question, or null.
  template <class Work>
  T* exactly(const std::string& question, const Work& work) {
    T* answer = get(question, work);
    return any_.answers(question) ? answer : nullptr;
  }

 private:
  AnyLatest any_;
};

}  // namespace tessera::viewer
