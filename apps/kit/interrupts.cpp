#include "interrupts.hpp"

#include <semaphore.h>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <optional>
#include <tessera/runtime.hpp>

namespace tessera::kit {
namespace {

// `timeout` and some terminals deliver one request twice. Only a later signal insists (I4).
constexpr std::chrono::seconds time_to_insist{1};

std::atomic<int> pending_signal = 0;
sem_t wake_watcher;

void on_signal(int signal) {
  pending_signal = signal;
  sem_post(&wake_watcher);
}

}  // namespace

Interrupts::Interrupts(std::function<void()> last_act) : last_act_(std::move(last_act)) {
  sem_init(&wake_watcher, 0, 0);
  watcher_ = std::thread([this] { watch(); });
  struct sigaction action{};
  action.sa_handler = on_signal;
  action.sa_flags = SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction& old = old_actions_[signal];
    sigaction(signal, nullptr, &old);
    const bool under_nohup = signal == SIGHUP && old.sa_handler == SIG_IGN;
    if (!under_nohup) sigaction(signal, &action, nullptr);
  }
}

Interrupts::~Interrupts() {
  for (const auto& [signal, old] : old_actions_) sigaction(signal, &old, nullptr);
  {
    const std::scoped_lock lock(mutex_);
    closing_ = true;
  }
  sem_post(&wake_watcher);
  watcher_.join();
}

void Interrupts::throw_if_pending() {
  if (pending_signal != 0) throw Cancelled("interrupted");
}

void Interrupts::watch() {
  std::optional<std::chrono::steady_clock::time_point> first;
  while (true) {
    if (sem_wait(&wake_watcher) != 0) continue;
    const std::scoped_lock lock(mutex_);
    if (pending_signal != 0) {
      const auto now = std::chrono::steady_clock::now();
      if (!first) first = now;
      if (!shielded_ || now - *first > time_to_insist) end_process();
      if (runtime_ != nullptr) runtime_->cancel();
    }
    if (closing_) return;
  }
}

void Interrupts::end_process() {
  last_act_();
  const int signal = pending_signal;
  std::signal(signal, SIG_DFL);
  std::raise(signal);
  std::_Exit(128 + signal);  // The first process of a container survives its own signals.
}

Interrupts::Shield::Shield(Interrupts& interrupts) : interrupts_(interrupts) {
  const std::scoped_lock lock(interrupts_.mutex_);
  interrupts_.shielded_ = true;
}

Interrupts::Shield::~Shield() {
  const std::scoped_lock lock(interrupts_.mutex_);
  interrupts_.shielded_ = false;
  if (pending_signal != 0) interrupts_.end_process();
}

void Interrupts::Shield::cancels(Runtime* runtime) {
  const std::scoped_lock lock(interrupts_.mutex_);
  interrupts_.runtime_ = runtime;
  if (runtime != nullptr && pending_signal != 0) runtime->cancel();
}

}  // namespace tessera::kit
