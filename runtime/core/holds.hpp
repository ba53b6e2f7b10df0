// `acquire`, `get` and the end of a loan. Each is a record like a task's, except that it is the
// program that runs when the record's node is ready.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "frame.hpp"
#include "host_staging.hpp"

namespace tessera::detail {

struct Hold {
  Hold(Engine& engine, Frame* frame) : engine(&engine), frame(frame) {}

  Engine* engine;  ///< Null once it has been released by force.
  Frame* frame;    ///< The task that holds it, or null for a thread of the program.
  std::thread::id thread = std::this_thread::get_id();
  std::atomic<Node*> node{nullptr};  ///< Set when it is granted.
  Waiter* waiter = nullptr;          ///< The task's suspension.
  bool abandoned = false;            ///< It will be released as soon as it is granted.
  bool broke_others = false;         ///< Holds of the same owner had to be released for it.
  std::vector<Handle> stores;        ///< Keep the view safe to use, even after a release by force.
  bool listed = false;
  bool staged = false;
  Use only_use{};  ///< In a hold that needed no record.
  HostStaging staging;
  Call call{};
};

/// The holds that the program has from `acquire`. Any thread.
class Holds {
 public:
  /// Adds a hold on the data to a scope, and returns when it is granted. If it would have to wait
  /// for a hold of the caller's own, either throws or, if `force` is set, releases that one first.
  Hold* wait_for(Engine& engine, Frame* frame, const Footprint& data, bool counted, bool force);
  /// The hold's node is ready.
  static void grant(Node& node, NodeList& ready);

  void list(Hold& hold);
  /// Lets the tasks behind the hold go on. The object stays.
  void release(Hold& hold) noexcept;
  void release_all(const std::function<bool(const Hold&)>& which) noexcept;
  [[nodiscard]] bool held_by_this_thread();

 private:
  std::vector<Hold*> blockers_of(const Hold& wanted);

  std::mutex mutex_;
  std::vector<Hold*> open_;  // Guarded by mutex_.
  std::atomic<std::size_t> open_count_{0};
};

}  // namespace tessera::detail
