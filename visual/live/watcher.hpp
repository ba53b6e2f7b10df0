// Stands between a runtime and its policy, to see each task and to hold tasks back. To the runtime
// it is just a policy. Three sorts of thread meet here, under one lock: the program's, the
// window's, and whichever the runtime calls its policy on.
//
//   W1. A worker that asks takes a task from the policy at once, even during a pause, and keeps it
//       *in hand* until it may start. Otherwise the first worker to be asked would get every task
//       of a slowed run. A single step starts the task that has been in hand longest.
//   W2. While any task is in hand, the runtime is told to ask again shortly. So the window
//       never has to wake a worker, and the tasks do not count as lost.
//   W3. The window only starts the next policy. The change happens in the runtime's next call,
//       because tasks may be looked at only there.
//   W4. The step of the next picture is fixed at the last one, for a program may rely on it.
#pragma once

#include <chrono>
#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>

#include "live/news.hpp"
#include "live/relay.hpp"

namespace tessera::live {

class Watcher : public detail::LiveSession {
 public:
  explicit Watcher(const LiveOptions& options);
  ~Watcher() override;

  // For the program's thread.

  void watch(Runtime& runtime) override;
  [[nodiscard]] Runtime* runtime() const override;
  void show(const LiveDraw& draw) override;
  void reach(Index step, const LiveDraw& draw) override;
  [[nodiscard]] Index steps_to_picture(Index step) const override;
  void place(const std::string& data, const Box& cells, Index cells_an_element) override;
  void draw_between_tasks(const LiveDraw& draw) override;
  [[nodiscard]] double seconds_held_up() override;
  void finish() override;
  void linger() override;

  // For the window's thread.

  void pause(bool paused);
  /// Pauses, and lets one task start.
  void run_one_task();
  /// Runs until `Status::step` has grown, and pauses.
  void run_one_step();
  void set_speed(LiveSpeed speed);
  /// Throws if the policy cannot start, and then the old one stays.
  void set_policy(const std::string& name);
  /// Nothing is held back or noted any more. The program's next step removes the watcher.
  void close();
  News take_news();

 private:
  using Clock = std::chrono::steady_clock;
  class Wrapper;

  struct Seat {
    std::string name{};
    std::optional<Task> in_hand{};
    Work next{};       // Describes `in_hand`.
    double since = 0;  // When it was taken, on the runtime's clock.
    std::vector<std::pair<Task, Work>> running{};
    double busy = 0;  // Up to `counted_to`, a value of `Status::seconds`.
    double counted_to = 0;
  };
  struct Place {
    Index3 corner;
    Index cells_an_element;
  };
  /// The lock, for whoever changes anything. It first calls `count_time`.
  std::unique_lock<std::mutex> enter();

  // These need the lock.
  /// Brings `Status::seconds` and `seconds_held_up_` up to date.
  void count_time();
  [[nodiscard]] bool holds_back() const;
  [[nodiscard]] bool may_start(const Seat& seat, double now) const;
  [[nodiscard]] double least_task_time() const;
  void count_busy(Seat& seat) const;
  Work describe(Task task, Worker worker);
  void adopt_next_policy();
  void note_step(Index step);
  void plan_round(Index step, Clock::duration last_round);

  void attach(const Setup& setup, const std::string& policy);
  void detach();
  void announce(std::span<const Task> tasks);
  void push(Task task);
  std::optional<Task> pop(Worker worker);
  void done(Task task, Worker worker);

  void publish(LivePicture picture);
  void paint(const LiveDraw& draw);
  void leave();

  std::mutex attachment_;  // Taken before `mutex_`. Keeps the machine alive while a policy starts.
  mutable std::mutex mutex_;  // Guards all below but `painter_`.
  std::condition_variable changed_;

  Runtime* runtime_ = nullptr;
  std::optional<Setup> setup_;
  std::optional<Relay> relay_;
  std::unique_ptr<Policy> next_policy_;
  std::vector<Seat> seats_;
  std::size_t ready_ = 0;  // Counts those in hand.
  std::size_t in_hand_ = 0;
  std::size_t running_ = 0;

  Status status_;
  Clock::time_point counted_to_ = Clock::now();
  double seconds_held_up_ = 0;
  bool closed_ = false;
  bool program_here_ = false;  // It is drawing, or waiting to be let on.
  bool painter_waits_ = false;
  bool stop_painter_ = false;
  bool picture_is_old_ = false;
  int tasks_allowed_ = 0;
  std::optional<Index> pause_at_;

  Index round_ = 0;
  Index round_steps_ = 1;
  Index picture_due_ = 0;
  Clock::time_point round_began_ = Clock::now();
  Clock::duration drawing_time_{};
  // Only while pictures are drawn between tasks:
  Index steps_submitted_ = 0;
  std::unordered_map<Task, Index> step_of_;

  std::map<std::string, Place, std::less<>> places_;
  std::map<std::string, int, std::less<>> kernel_numbers_;
  News news_;
  std::thread painter_;
};

}  // namespace tessera::live
