// The answers to what a policy asks of a task, for tasks whose id is the address of their node.
#pragma once

#include <tessera/task.hpp>

#include "node.hpp"

namespace tessera::detail {

class NodeTasks final : public TaskSource {
 public:
  [[nodiscard]] Task task_of(Node& node) { return {*this, reinterpret_cast<Id>(&node)}; }
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the id is the address
  static Node& node_of(Id task) { return *reinterpret_cast<Node*>(task); }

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
};

}  // namespace tessera::detail
