#include "window.hpp"

#include <algorithm>

#include "scope.hpp"

namespace tessera::detail {
namespace {

// A join stands for n x m edges. A task is shown following only so many of its members.
constexpr std::size_t most_join_members = 32;
// Past so many pairs of uses, all that the earlier task writes counts as read by the later.
constexpr std::size_t most_compared_uses = 4096;

double bytes_passed(const Record& from, const Record& to) {
  const bool compare = from.uses().size() * to.uses().size() <= most_compared_uses;
  std::size_t bytes = 0;
  for (const Use& output : from.uses()) {
    if (output.piece == nullptr || !writes(output.mode)) continue;
    const auto reads_it = [&](const Use& use) {
      return use.piece == output.piece && !use.strip && is_input(use);
    };
    if (!compare || std::ranges::any_of(to.uses(), reads_it)) bytes += output.piece->bytes();
  }
  return static_cast<double>(bytes);
}

void link(Window::Entry& from, Window::Entry& to) {
  if (!from.successors.empty() && from.successors.back().serial == to.serial) return;
  const double bytes = bytes_passed(*from.node->record, *to.node->record);
  from.successors.push_back({&to, to.serial, bytes});
  to.predecessors.push_back({&from, from.serial, bytes});
}

}  // namespace

Window::Entry& Window::make_entry(Node& node, std::uint64_t position) {
  if (free_.empty()) {
    free_.push_back(&entries_.emplace_back());
    entries_.back().slot = static_cast<std::uint32_t>(entries_.size() - 1);
  }
  Entry& entry = *free_.back();
  free_.pop_back();
  entry.node = &node;
  entry.serial = ++serials_;
  entry.position = position;
  entry.state = State::announced;
  entry.seconds = 0;
  if (!node.replayed) node.slot = entry.slot;
  return entry;
}

Window::RepeatKey Window::repeat_of(const Node& node) {
  return {node.scope, node.sequence / node.scope->replay->size};
}

Window::Entry* Window::find(const Node& node) {
  if (node.replayed) {
    const auto repeat = repeats_.find(repeat_of(node));
    return repeat != repeats_.end()
               ? repeat->second.entries[node.sequence % node.scope->replay->size]
               : nullptr;
  }
  if (node.slot >= entries_.size()) return nullptr;
  Entry& entry = entries_[node.slot];
  return entry.node == &node && entry.state != State::free ? &entry : nullptr;
}

void Window::add(std::span<Node* const> tasks, std::span<const NodeEdge> edges,
                 std::vector<Entry*>& added) {
  for (Node* node : tasks)
    added.push_back(&make_entry(*node, node->scope->position(node->sequence)));
  for (const NodeEdge& edge : edges) add_edge(edge);
}

void Window::add_edge(const NodeEdge& edge) {
  if (edge.to->record == nullptr) {
    Join& join = joins_[edge.to];
    if (std::exchange(join.sequence, edge.to->sequence) != edge.to->sequence) join.members.clear();
    Entry* member = find(*edge.from);
    if (member == nullptr) return;
    if (join.members.size() == most_join_members) join.members.erase(join.members.begin());
    join.members.push_back({member, member->serial, 0});
    return;
  }
  Entry& to = *find(*edge.to);
  if (Entry* from = find(*edge.from)) return link(*from, to);
  const auto join = edge.from->record == nullptr ? joins_.find(edge.from) : joins_.end();
  if (join == joins_.end() || join->second.sequence != edge.from->sequence) return;
  for (const Link& member : join->second.members) {
    if (member.live()) link(*member.other, to);
  }
}

Window::Entry& Window::enter(Node& node, std::vector<Entry*>& added) {
  if (node.replayed && !repeats_.contains(repeat_of(node))) add_repeat(node, added);
  return *find(node);
}

void Window::add_repeat(Node& node, std::vector<Entry*>& added) {
  const std::size_t size = node.scope->replay->size;
  const std::span<Node> nodes(&node - node.sequence % size, size);
  const RepeatKey key = repeat_of(node);
  Repeat& repeat = repeats_[key];
  for (std::size_t index = 0; index < size; ++index) {
    Entry* entry = nullptr;
    if (shows(nodes[index])) {
      entry = &make_entry(nodes[index], node.scope->position(key.second * size + index));
      added.push_back(entry);
      ++repeat.left;
    }
    repeat.entries.push_back(entry);
  }

  const auto before = repeats_.find({key.first, key.second - 1});
  for (std::size_t index = 0; index < size; ++index) {
    const Node& from = nodes[index];
    for (std::uint32_t edge = 0; edge < from.successor_room; ++edge) {
      Entry* earlier = repeat.entries[index];
      if (edge >= from.successor_count)
        earlier = before != repeats_.end() ? before->second.entries[index] : nullptr;
      Entry* later = repeat.entries[from.successors[edge] - nodes.data()];
      if (earlier != nullptr && later != nullptr) link(*earlier, *later);
    }
  }
}

void Window::remove(Entry& entry) {
  if (const Node& node = *entry.node; node.replayed) {
    const auto repeat = repeats_.find(repeat_of(node));
    repeat->second.entries[node.sequence % node.scope->replay->size] = nullptr;
    if (--repeat->second.left == 0) repeats_.erase(repeat);
  }
  entry.serial = 0;
  entry.state = State::free;
  for (std::vector<Link>* links : {&entry.predecessors, &entry.successors}) {
    if (links->capacity() > Node::most_kept_edges) *links = std::vector<Link>();
    links->clear();
  }
  free_.push_back(&entry);
}

}  // namespace tessera::detail
