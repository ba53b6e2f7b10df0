// The answers to what a policy asks of a task. A task's id is the address of its node, or with the
// lowest bit set that of its entry in the window.
#pragma once

#include <tessera/task.hpp>

#include "node.hpp"
#include "window.hpp"

namespace tessera::detail {

class Engine;

class NodeTasks final : public TaskSource {
 public:
  explicit NodeTasks(Engine& engine) : engine_(engine) {}

  [[nodiscard]] Task task_of(Node& node) { return {*this, reinterpret_cast<Id>(&node)}; }
  [[nodiscard]] Task task_of(Window::Entry& entry) {
    return {*this, reinterpret_cast<Id>(&entry) | 1U};
  }
  // NOLINTBEGIN(performance-no-int-to-ptr): an id is an address
  static Window::Entry* entry_of(Id task) {
    return (task & 1U) != 0 ? reinterpret_cast<Window::Entry*>(task - 1) : nullptr;
  }
  static Node& node_of(Id task) {
    return (task & 1U) != 0 ? *entry_of(task)->node : *reinterpret_cast<Node*>(task);
  }
  // NOLINTEND(performance-no-int-to-ptr)

  [[nodiscard]] std::string_view name(Id task) const override;
  [[nodiscard]] std::uint64_t sequence(Id task) const override;
  [[nodiscard]] int priority(Id task) const override;
  [[nodiscard]] double cost(Id task) const override;
  [[nodiscard]] std::optional<TilePosition> tile(Id task) const override;
  [[nodiscard]] std::optional<std::uint64_t> data_id(Id task) const override;
  [[nodiscard]] std::optional<Worker> released_by(Id task) const override;
  [[nodiscard]] std::size_t bytes(Id task) const override;
  [[nodiscard]] std::vector<Datum> data(Id task) const override;
  [[nodiscard]] bool for_any_cpu(Id task) const override;
  [[nodiscard]] bool can_run(Id task, Worker worker) const override;
  [[nodiscard]] std::optional<double> predicted_time(Id task, Worker worker) const override;
  [[nodiscard]] double transfer_time(Id task, Worker worker) const override;
  [[nodiscard]] std::size_t bytes_present(Id task, Worker worker) const override;
  [[nodiscard]] double run_time(Id task) const override;
  [[nodiscard]] std::size_t slot(Id task) const override;
  [[nodiscard]] std::vector<Edge> predecessors(Id task) const override;
  [[nodiscard]] std::vector<Edge> successors(Id task) const override;
  void prefetch(Id task, Worker worker) override;
  void note(Id task, std::string_view text) override;

  /// The worker of this thread's last `prefetch`. Its reader sets it to -1 beforehand.
  static inline thread_local int named_worker = -1;

 private:
  [[nodiscard]] std::vector<Edge> edges_of(const std::vector<Window::Link>& links) const;

  Engine& engine_;
};

}  // namespace tessera::detail
