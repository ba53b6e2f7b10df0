// Heterogeneous earliest finish time (Topcuoglu, Hariri and Wu, "Performance-effective and
// low-complexity task scheduling for heterogeneous computing", IEEE TPDS 2002).
//
// The task with the longest path to the end of the graph goes first, to where it finishes first.
#include "planning/list_policy.hpp"
#include "policies.hpp"

namespace tessera::policies {

Advice heft_advice(const Graph& graph) { return {.rank = upward_ranks(graph)}; }

std::unique_ptr<Scheduler> make_heft() { return std::make_unique<ListPolicy>(heft_advice); }

}  // namespace tessera::policies
