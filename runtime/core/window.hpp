// The window as a policy with the trait `sees_window` sees it: the unfinished tasks and their
// edges.
//
// It is a second graph beside the nodes, because those change under other locks than the policy's,
// include joins and chores, and in a replay serve every repeat. All of it needs the policy's lock.
#pragma once

#include <deque>
#include <map>
#include <span>
#include <unordered_map>
#include <vector>

#include "node.hpp"

namespace tessera::detail {

class Window {
 public:
  struct Entry;
  struct Link {
    Entry* other;
    std::uint64_t serial;  ///< The entry may have been used again since; this tells.
    double bytes;
    [[nodiscard]] bool live() const;
  };
  enum class State : std::uint8_t { free, announced, pushed, popped };

  struct Entry {
    Node* node = nullptr;
    std::uint64_t serial = 0;
    std::uint64_t position = 0;  ///< Its sequence number, as `Scope::position` gives it.
    std::uint32_t slot = 0;
    State state = State::free;
    double seconds = 0;
    std::vector<Link> predecessors;
    std::vector<Link> successors;
  };

  /// An edge that a ledger has made.
  struct NodeEdge {
    Node* from;
    Node* to;
  };

  /// With `devices_only`, it leaves out the tasks that only cores can run.
  explicit Window(bool devices_only) : devices_only_(devices_only) {}

  /// Whether the node is a task for the policy. Needs no lock.
  [[nodiscard]] bool shows(const Node& node) const {
    return node.role == Role::task && !(devices_only_ && is_for_cores_only(node));
  }

  /// Enters a batch of a ledger. The edges into each node lie together, after those into any join
  /// that it follows.
  void add(std::span<Node* const> tasks, std::span<const NodeEdge> edges,
           std::vector<Entry*>& added);
  /// The entry of a ready node. For a replay's, this may enter its whole repeat first.
  Entry& enter(Node& node, std::vector<Entry*>& added);
  /// Null if the node has no entry, or for a replay's none in its current repeat.
  Entry* find(const Node& node);
  void remove(Entry& entry);

 private:
  struct Repeat {
    std::vector<Entry*> entries;  ///< Null for what is done, or is not a task.
    std::size_t left = 0;
  };
  struct Join {
    std::uint64_t sequence = 0;
    std::vector<Link> members;
  };
  using RepeatKey = std::pair<const Scope*, std::uint64_t>;

  static RepeatKey repeat_of(const Node& node);
  Entry& make_entry(Node& node, std::uint64_t position);
  void add_edge(const NodeEdge& edge);
  void add_repeat(Node& node, std::vector<Entry*>& added);

  bool devices_only_;
  std::deque<Entry> entries_;
  std::vector<Entry*> free_;
  std::uint64_t serials_ = 0;
  std::map<RepeatKey, Repeat> repeats_;
  std::unordered_map<const Node*, Join> joins_;  // The latest that each node has been.
};

inline bool Window::Link::live() const { return other->serial == serial; }

}  // namespace tessera::detail
