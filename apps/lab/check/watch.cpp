#include "watch.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstring>
#include <ctime>
#include <fstream>
#include <mutex>
#include <system_error>
#include <tessera/plugin.hpp>
#include <tessera/system.hpp>
#include <unordered_map>

namespace tessera::lab {

/// All that the child tells its parent. Texts are cut to fit.
struct Notes {
  enum class Method { none, start, traits, announce, push, pop, done, counters, destroy };

  /// What one thread is asking of the policy.
  struct Thread {
    std::atomic<Method> call{Method::none};
    std::atomic<std::uint64_t> calls{0};
    std::array<char, 64> task{};
    std::array<char, 32> worker{};
    bool crashed = false;
  };

  std::array<Thread, 32> threads{};
  std::atomic<std::size_t> threads_seen{0};
  std::atomic<std::uint64_t> progress{0};
  /// By the number of a name in the graph: how many such tasks were pushed and not yet popped.
  std::array<std::atomic<int>, 4096> held{};

  bool ended = false;
  Verdict::Outcome outcome = Verdict::Outcome::passed;
  std::array<char, 4096> message{};
  double makespan = 0;
  double joules = 0;
};

namespace {

using Method = Notes::Method;
using Outcome = Verdict::Outcome;

// A loop that allocates must not bring the machine down before it is found to be one.
constexpr std::size_t most_resident_bytes = std::size_t{2} << 30U;

template <std::size_t size>
void put(std::array<char, size>& place, std::string_view text) {
  place[text.copy(place.data(), size - 1)] = '\0';
}

// The child.

thread_local Notes::Thread* this_thread = nullptr;

/// Exists during a call to the policy.
class InCall {
 public:
  InCall(Notes& notes, Method call, std::string_view task = "", std::string_view worker = "") {
    if (this_thread == nullptr)
      this_thread = &notes.threads[notes.threads_seen++ % notes.threads.size()];
    put(this_thread->task, task);
    put(this_thread->worker, worker);
    ++this_thread->calls;
    this_thread->call = call;
  }
  InCall(const InCall&) = delete;
  InCall& operator=(const InCall&) = delete;
  ~InCall() { this_thread->call = Method::none; }
};

class Watched final : public Scheduler {
 public:
  Watched(Notes& notes, const TaskGraph& graph, std::string name)
      : notes_(notes), name_(std::move(name)) {
    for (std::size_t name = 0; name < std::min(graph.names.size(), notes.held.size()); ++name)
      counts_.emplace(graph.names[name], &notes.held[name]);
  }
  ~Watched() override {
    const InCall call(notes_, Method::destroy);
    policy_.reset();
  }

  [[nodiscard]] Traits traits() const override {
    const InCall call(notes_, Method::traits);
    return policy_ ? policy_->traits() : Traits{};
  }
  void start(const Setup& setup) override {
    ++notes_.progress;
    const InCall call(notes_, Method::start);
    policy_ = start_scheduler_alone(name_, setup);
  }
  void announce(std::span<const Task> tasks) override {
    ++notes_.progress;
    const InCall call(notes_, Method::announce, tasks.empty() ? "" : tasks.front().name());
    policy_->announce(tasks);
  }
  void push(Task task) override {
    hold(task);
    const InCall call(notes_, Method::push, task.name());
    policy_->push(task);
  }
  void push_all(std::span<const Task> tasks) override {
    for (const Task task : tasks) hold(task);
    const InCall call(notes_, Method::push, tasks.empty() ? "" : tasks.front().name());
    policy_->push_all(tasks);
  }
  std::optional<Task> pop(Worker worker) override {
    const InCall call(notes_, Method::pop, "", worker.name());
    const std::optional<Task> task = policy_->pop(worker);
    if (task) let_go(*task);
    return task;
  }
  void done(Task task, Worker worker) override {
    ++notes_.progress;
    const InCall call(notes_, Method::done, task.name(), worker.name());
    policy_->done(task, worker);
  }
  [[nodiscard]] std::vector<Counter> counters() const override {
    const InCall call(notes_, Method::counters);
    return policy_->counters();
  }

 private:
  void hold(Task task) {
    ++notes_.progress;
    const auto count = counts_.find(task.name());
    if (count == counts_.end()) return;
    ++*count->second;
    const std::lock_guard lock(mutex_);
    held_[task] = count->second;
  }

  /// Asks the task nothing, as a faulty policy may return one that is long gone.
  void let_go(Task task) {
    ++notes_.progress;
    const std::lock_guard lock(mutex_);
    if (const auto held = held_.extract(task)) --*held.mapped();
  }

  Notes& notes_;
  std::string name_;
  std::unique_ptr<Scheduler> policy_;
  std::unordered_map<std::string_view, std::atomic<int>*> counts_;
  std::mutex mutex_;
  std::unordered_map<Task, std::atomic<int>*> held_;  // Guarded by mutex_.
};

/// Of several threads inside a concurrent policy, this tells which one crashed.
void mark_crashes() {
  struct sigaction action{};
  action.sa_flags = SA_RESETHAND;
  action.sa_handler = [](int signal) {
    if (this_thread != nullptr) this_thread->crashed = true;
    raise(signal);
  };
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT})
    sigaction(signal, &action, nullptr);
}

[[noreturn]] void be_the_child(Notes& notes, int output, const std::function<bool()>& trial) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const rlimit no_core_files{};
  setrlimit(RLIMIT_CORE, &no_core_files);
  dup2(output, STDOUT_FILENO);
  dup2(output, STDERR_FILENO);
  std::setvbuf(stdout, nullptr, _IONBF, 0);
  mark_crashes();
  const auto fail = [&](Outcome outcome, const char* message) {
    notes.outcome = outcome;
    put(notes.message, message);
  };
  try {
    notes.outcome = trial() ? Outcome::passed : Outcome::skipped;
  } catch (const OptionError& error) {
    fail(Outcome::refused, error.what());
  } catch (const std::exception& error) {
    fail(Outcome::failed, error.what());
  } catch (...) {
    fail(Outcome::failed, "the policy threw something that is not a std::exception");
  }
  notes.ended = true;
  _exit(0);
}

// The parent.

double seconds_on(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) * 1e-9;
}

std::size_t resident_bytes(pid_t child) {
  std::size_t pages = 0;
  std::ifstream(fmt::format("/proc/{}/statm", child)) >> pages >> pages;
  return pages * sysconf(_SC_PAGESIZE);
}

/// "task 'a'", "tasks 'a', 'b', 'c' and 4 more", "no task".
std::string held_tasks(const Notes& notes, const TaskGraph& graph) {
  constexpr int most_named = 3;
  std::string names;
  int count = 0;
  for (std::size_t name = 0; name < std::min(graph.names.size(), notes.held.size()); ++name) {
    for (int same = 0; same < std::min<int>(notes.held[name], 1 << 20); ++same) {
      if (++count <= most_named)
        names += fmt::format("{}'{}'", count > 1 ? ", " : "", graph.names[name]);
    }
  }
  if (count <= 1) return count == 0 ? "no task" : "task " + names;
  return "tasks " + names +
         (count > most_named ? fmt::format(" and {} more", count - most_named) : "");
}

std::string place_of(const Notes::Thread& thread, const std::string& held) {
  const char* task = thread.task.data();
  const char* worker = thread.worker.data();
  switch (thread.call.load()) {
    case Method::start:
      return "as it was loaded, made or started";
    case Method::traits:
      return "in traits";
    case Method::announce:
      return fmt::format("in announce, given the tasks from '{}' on", task);
    case Method::push:
      return fmt::format("in push, given task '{}'", task);
    case Method::pop:
      return fmt::format("in pop, asked by {} while it held {}", worker, held);
    case Method::done:
      return fmt::format("in done, told that task '{}' had ended on {}", task, worker);
    case Method::counters:
      return "in counters";
    case Method::destroy:
      return "in its destructor";
    case Method::none:
      break;
  }
  return "between its calls, while it held " + held;
}

class Child {
 public:
  Child(const Policy& policy, const TaskGraph& graph, const std::function<bool(Watch&)>& trial)
      : graph_(graph) {
    void* shared =
        mmap(nullptr, sizeof(Notes), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    std::array<int, 2> ends{};
    std::fflush(nullptr);
    if (shared == MAP_FAILED || pipe(ends.data()) != 0) cannot_start();
    notes_ = new (shared) Notes;
    id_ = fork();
    if (id_ < 0) cannot_start();
    if (id_ == 0) {
      static const auto make = [&] {
        return std::make_unique<Watched>(*notes_, graph, policy.built);
      };
      register_scheduler(Watch::policy, "", []() -> std::unique_ptr<Scheduler> { return make(); });
      Watch watch(*notes_);
      be_the_child(*notes_, ends[1], [&] { return trial(watch); });
    }
    close(ends[1]);
    output_ = ends[0];
  }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() {
    close(output_);
    munmap(notes_, sizeof(Notes));
  }

  /// Until the child ends, or is killed for being stuck.
  void wait(double patience) {
    clockid_t processor = CLOCK_MONOTONIC;
    clock_getcpuclockid(id_, &processor);
    std::uint64_t progress = UINT64_MAX;
    double processor_then = 0;
    double clock_then = 0;
    bool sampled = false;
    while (waitpid(id_, &status_, WNOHANG) == 0) {
      collect_output(10);
      if (std::exchange(progress, notes_->progress) != progress) {
        processor_then = seconds_on(processor);
        clock_then = seconds_on(CLOCK_MONOTONIC);
        sampled = false;
      }
      const double idle = std::max(seconds_on(processor) - processor_then,
                                   (seconds_on(CLOCK_MONOTONIC) - clock_then) / 5);
      bloated_ = resident_bytes(id_) > std::min(most_resident_bytes, memory_limit() / 2);
      if (bloated_ || (sampled && idle > patience)) {
        stuck_ = true;
        kill(id_, SIGKILL);
        waitpid(id_, &status_, 0);
        break;
      }
      if (idle > patience / 2 && !std::exchange(sampled, true)) {
        for (std::size_t i = 0; i < calls_at_half_time_.size(); ++i)
          calls_at_half_time_[i] = notes_->threads[i].calls;
      }
    }
    collect_output(0);
  }

  [[nodiscard]] Verdict verdict(const std::string& policy) const {
    if (notes_->ended) {
      std::string message = notes_->message.data();
      std::string verb;  // "lost", "returned", "gave" or "threw"
      if (const std::string subject = fmt::format("scheduler '{}' ", Watch::policy);
          message.starts_with(subject)) {
        message.erase(0, subject.size());
        verb = message.substr(0, message.find(' '));
        message.insert(0, fmt::format("scheduler '{}' ", policy));
      }
      return {notes_->outcome, message, verb, printed_, notes_->makespan, notes_->joules};
    }
    const Notes::Thread& thread = culprit();
    const std::string held = held_tasks(*notes_, graph_);
    std::string what = fmt::format("called exit({})", WEXITSTATUS(status_));
    if (WIFSIGNALED(status_)) what = fmt::format("crashed ({})", strsignal(WTERMSIG(status_)));
    if (stuck_) what = bloated_ ? "takes memory without end" : "loops or waits for ever";
    const bool holds_back = stuck_ && !bloated_ && thread.call == Method::none;
    return {stuck_ ? Outcome::stuck : Outcome::failed,
            holds_back
                ? fmt::format("scheduler '{}' holds back {} for ever: it answers every call, "
                              "but no task runs",
                              policy, held)
                : fmt::format("scheduler '{}' {} {}", policy, what, place_of(thread, held)),
            fmt::format("{} {}", stuck_ ? "stuck" : what, static_cast<int>(thread.call.load())),
            printed_};
  }

 private:
  [[noreturn]] static void cannot_start() {
    throw std::system_error(errno, std::generic_category(), "cannot start a process for a case");
  }

  void collect_output(int milliseconds) {
    pollfd stream{output_, POLLIN, 0};
    if (poll(&stream, 1, milliseconds) <= 0) return;
    std::array<char, std::size_t{1} << 16U> piece;
    const ssize_t count = ::read(output_, piece.data(), piece.size());
    if (count <= 0) {
      usleep(200);  // The pipe closes a moment before the child can be collected.
      return;
    }
    printed_.append(piece.data(), count);
    if (printed_.size() > most_printed_bytes)
      printed_.erase(0, printed_.size() - most_printed_bytes);
  }

  /// Idle workers call `pop` all the time, so a thread in any other call is the likelier one.
  [[nodiscard]] const Notes::Thread& culprit() const {
    static const Notes::Thread nobody;
    const Notes::Thread* found = &nobody;
    for (std::size_t i = 0; i < notes_->threads.size(); ++i) {
      const Notes::Thread& thread = notes_->threads[i];
      if (thread.crashed) return thread;
      const bool moved_on = stuck_ && !bloated_ && thread.calls != calls_at_half_time_[i];
      if (thread.call == Method::none || moved_on) continue;
      if (found == &nobody || thread.call != Method::pop) found = &thread;
    }
    return *found;
  }

  const TaskGraph& graph_;
  Notes* notes_ = nullptr;
  pid_t id_ = 0;
  int output_ = -1;
  int status_ = 0;
  bool stuck_ = false;
  bool bloated_ = false;
  std::array<std::uint64_t, std::tuple_size_v<decltype(Notes::threads)>> calls_at_half_time_{};
  std::string printed_;
};

}  // namespace

void Watch::note_progress() { ++notes_.progress; }
void Watch::note(const Simulation& result) {
  notes_.makespan = result.makespan;
  notes_.joules = result.energy.joules.value_or(0);
}

Verdict watch(const Policy& policy, const TaskGraph& graph, double patience,
              const std::function<bool(Watch&)>& trial) {
  Child child(policy, graph, trial);
  child.wait(patience);
  return child.verdict(policy.shown);
}

}  // namespace tessera::lab
