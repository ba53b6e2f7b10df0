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
//   W5. A mark (<tessera/marks.hpp>) is in hand and runs as a task does, but it is its own thread
//       that waits.
//   W6. Each rank has a watcher, and a `Link` joins them to that of rank 0, which has the window.
//       A picture waits for all ranks, so at each they take from rank 0 when the next is due, and
//       whether to stop watching. Nothing else that the user does may change their collective
//       calls.
//   W7. With a link, a single step is only *wanted* until rank 0 knows whose task has waited
//       longest.
#pragma once

#include <chrono>
#include <condition_variable>
#include <map>
#include <mutex>
#include <tessera/detail/mark_listener.hpp>
#include <thread>

#include "live/news.hpp"
#include "live/relay.hpp"

namespace tessera::live {

class Watcher : public detail::LiveSession, private detail::MarkListener {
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

  // For the link's thread (ranks.cpp).

  /// Before the program's first call.
  void link(int rank, int ranks);
  void unlink();
  /// On rank 0. The text is the policy that the user has last chosen, if any.
  std::pair<Steering, std::string> steering();
  /// On rank 0, with all others. Returns the one that may now start a task, or 0 for none of them.
  int hear(std::vector<RankNews> others);
  /// On the others.
  RankNews follow(const Steering& steering, bool one_task);

 private:
  using Clock = std::chrono::steady_clock;
  class Wrapper;

  struct Marked {
    std::uint64_t number;
    Work work;
    double since;
    bool running = false;
  };
  struct Seat {
    std::string name{};
    std::optional<Task> in_hand{};
    Work next{};       // Describes `in_hand`.
    double since = 0;  // When it was taken, on the runtime's clock.
    std::vector<std::pair<Task, Work>> running{};
    std::vector<Marked> marks{};
    double busy = 0;  // Up to `counted_to`, a value of `Status::seconds`.
    double counted_to = 0;
  };
  struct Place {
    Index3 corner;
    Index cells_an_element;
  };
  /// The other ranks, as rank 0 last heard of them.
  struct Others {
    std::vector<WorkerNews> workers{};  // By their number among all, so the first few are blank.
    std::size_t tasks = 0;
    bool running = false;
    bool in_hand = false;
    bool resting = true;
  };

  /// The lock, for whoever changes anything. It first calls `count_time`.
  std::unique_lock<std::mutex> enter();

  // These need the lock.
  /// Brings `Status::seconds` and `seconds_held_up_` up to date.
  void count_time();
  [[nodiscard]] bool holds_back() const;
  /// When the task or mark was taken that has been in hand longest, or infinity.
  [[nodiscard]] double oldest_in_hand() const;
  [[nodiscard]] bool may_start(double since, double now) const;
  [[nodiscard]] bool has_ranks() const { return ranks_ > 1 && runtime_ != nullptr; }
  [[nodiscard]] double least_task_time() const;
  void count_busy(Seat& seat) const;
  int kernel_number(std::string_view name);
  [[nodiscard]] Patch patch_of(const Datum& datum) const;
  Work describe(Task task, Worker worker);
  void note_done(Work work);
  void count_done();
  Steering next_steering();
  void steer(const Steering& steering);
  void adopt_next_policy();
  void note_step(Index step);
  void plan_round(Index step, Clock::duration last_round);

  void attach(const Setup& setup, const std::string& policy);
  void detach();
  void announce(std::span<const Task> tasks);
  void push(Task task);
  std::optional<Task> pop(Worker worker);
  void done(Task task, Worker worker);

  void begin_mark(const detail::BegunMark& mark) override;
  void end_mark(std::uint64_t number, int worker, double seconds) override;

  void number_workers(Runtime& runtime);
  /// Returns whether the window has closed.
  bool agree_on_round(Runtime& runtime, Index step);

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

  int rank_ = 0;
  int ranks_ = 1;
  bool linked_ = false;
  int first_worker_ = 0;
  int tasks_wanted_ = 0;  // W7
  std::uint64_t steering_version_ = 0;
  std::string chosen_policy_;
  Others others_;

  std::map<std::string, Place, std::less<>> places_;
  std::map<std::string, int, std::less<>> kernel_numbers_;
  News news_;
  std::thread painter_;
};

}  // namespace tessera::live
